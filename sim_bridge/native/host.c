/* Runs the race. The module is preloaded into stock torcs-bin, where this file stands in for the
 * console race loop, so that races can be stepped, restarted and shown without menus. The steps
 * themselves are TORCS's. */
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "module.h"

static Logbook logbooks[MOST_CARS];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    remove(path);
    return 0;
}

/* Standard input is a pipe that only the parent holds: it ends when the parent does, by any death. */
static void *follow_parent(void *unused)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0;) {}
    nftw(profile_folder(), remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    _exit(0);
}

static void on_signal(int number) { stopping = true; }

static void start_race(bool windowed)
{
    engine->display = windowed ? DISPLAY_WINDOW : DISPLAY_CONSOLE;
    if (engine_read_rules() & ENGINE_QUIT || engine_fill_grid() & ENGINE_QUIT) fail("cars");
    check_layout();
    if (engine->situation->cars != (int)setting("CARS", 1)) fail("cars");
    engine->display = DISPLAY_CONSOLE;
    adopt_view();
}

static void end_race(bool restart)
{
    close_tapes();
    announce_results();
    dismiss_clients(restart ? "***restart***" : "***shutdown***");
}

static void abandon_race(void) { end_race(false); }

/* Returns whether the race is to be run again. */
static bool run_race(void)
{
    int cars = engine->situation->cars;
    Body *body = bodies();
    bool forgiving = setting("NO_DAMAGE", 0) != 0, restart = false;
    for (int index = 0; index < cars; index++) {
        open_logbook(&logbooks[index], &engine->cars[index]);
        if (setting("NO_LAP_LIMIT", 0) != 0) engine->cars[index].driver_kind = HUMAN_DRIVER;
    }
    open_sheets();
    announce("\"event\":\"ready\"");
    await_clients();
    await_person();
    /* Like TORCS's console, finish the stride after the flag: clients then see their last lap time. */
    for (double clock = 0, stride_start = 0; !stopping;) {
        if (stride_start - clock + CONSOLE_STRIDE <= 0) {
            if (engine->situation->state == RACE_ENDED) break;
            stride_start = clock;
        }
        present(robots_due());
        if (clients_due() && (restart = exchange(logbooks))) break;
        step_race();
        clock += PHYSICS_STEP;
        watch_step(logbooks);
        for (int index = 0; forgiving && index < cars; index++) {
            logbooks[index].forgiven_damage += body[index].damage;
            body[index].damage = engine->cars[index].damage = 0;
        }
    }
    end_race(restart);
    return restart;
}

EXPORTED void run_console(const char *race_file) LINKED("_Z18ReRunRaceOnConsolePKc");

void run_console(const char *race_file)
{
    pthread_t follower;
    pthread_create(&follower, NULL, follow_parent, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);

    check_shared("SHARED_TELEMETRY", DESCRIBE(TELEMETRY_FIELDS));
    bool windowed = open_view(abandon_race);
    engine_create();
    engine->display = windowed ? DISPLAY_WINDOW : DISPLAY_CONSOLE;
    if (!(engine->race_file = parameters_read(race_file, 1))) fail("race");
    engine->results_folder = strdup("race");
    engine->title = "torcs-racer";
    engine_open_results();
    engine_load_track();
    start_race(windowed);
    start_sensors();
    if (setting("SURVEY", 0) != 0) {
        write_survey();
    } else if (setting("TRACE", 0) > 0) {
        trace_race();
    } else if (setting("BATCH_RACES", 0) > 0) {
        serve_batch();
    } else {
        for (open_seats(); run_race(); start_race(windowed)) {
            engine->display = windowed ? DISPLAY_WINDOW : DISPLAY_CONSOLE;
            engine_clear_race();
        }
    }
    fflush(NULL);
    _exit(0);
}
