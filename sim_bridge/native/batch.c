/* Batch stepping. The race has one car; many saved copies of it take turns in its place, each with
 * its own clock and timing. So every copy gets TORCS's own physics, lap times and lap rules, and
 * no copy ever meets another. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "aids.h"
#include "module.h"

#define TICKS_BETWEEN_BOOKMARKS 75

typedef struct {
    Car car;
    Body body;
    Situation situation;
    Timing timing;
    double robots_called_at;
    Logbook logbook;
    bool placed;            /* it did not start from the grid */
    float clear_matrix[16]; /* where it last touched no wall */
} Copy;

typedef struct {
    Copy now, bookmarks[2];
    int ticks;
    Pedals in_force; /* while replies are late */
} Slot;

static Body *body;
static Copy grid;
static float angles[RAYS];
static Aids aids;
static struct {
    void (*select)(void *), (*load_matrix)(const float *), (*proceed)(void);
} collisions;

static void load(const Copy *copy)
{
    *engine->cars = copy->car;
    *body = copy->body;
    *engine->situation = copy->situation;
    *engine->timing = copy->timing;
    engine->robots_called_at = copy->robots_called_at;
    /* The collision library remembers the car's last free pose, and must not keep another copy's. */
    collisions.select(body);
    collisions.load_matrix(copy->clear_matrix);
    collisions.proceed();
}

static void store(Copy *copy)
{
    copy->car = *engine->cars;
    copy->body = *body;
    copy->situation = *engine->situation;
    copy->timing = *engine->timing;
    copy->robots_called_at = engine->robots_called_at;
}

static void run_tick(Copy *copy, Pedals pedals)
{
    Car *car = engine->cars;
    car->pedals = pedals;
    do {
        /* An empty tank would make TORCS delete the collision shape that all copies share. */
        if (body->fuel < 0.01f) {
            body->fuel = 0.01f;
            car->pedals.accel = 0;
        }
        float tested[16];
        memcpy(tested, car->matrix, sizeof tested);
        int lap = car->lap;
        step_race();
        /* From the grid the first lap's clock starts at the green light; from anywhere else, at the line. */
        if (copy->placed && lap == 0 && car->lap == 1) engine->timing->lap_start = (float)engine->situation->time;
        if (!body->in_contact) memcpy(copy->clear_matrix, tested, sizeof tested);
        update_logbook(&copy->logbook, car);
    } while (!robots_due());
}

static void set_down(Copy *copy, const Command *command)
{
    Car *car = engine->cars;
    float speed = (float)command->speed;
    copy->placed = true;
    TrackPlace place = place_at(command->from_start, command->track_pos);
    Pose pose = {.yaw = track_heading(&place) - (float)command->angle};
    track_to_world(&place, &pose.x, &pose.y, 0);
    float east = cosf(pose.yaw), north = sinf(pose.yaw), reach = 1.3f;
#define GROUND(ahead, left) track_height_at(place.segment, pose.x + (ahead) * east - (left) * north, pose.y + (ahead) * north + (left) * east)
    float climb = (GROUND(reach, 0) - GROUND(-reach, 0)) / (2 * reach);
    pose.pitch = -asinf(fminf(fmaxf(climb, -0.8f), 0.8f));
    pose.roll = asinf(fminf(fmaxf((GROUND(0, reach) - GROUND(0, -reach)) / (2 * reach), -0.8f), 0.8f));
    pose.z = GROUND(0, 0) + grid.body.global.position.z - track_height(&grid.body.place);
    body->place = engine->timing->previous_place = place;
    body->local = (Motion){.position = pose, .velocity = {speed, 0, speed * climb}};
    body->global = (Motion){.position = pose, .velocity = {speed * east, speed * north, speed * climb}};
    body->yaw_cosine = east;
    body->yaw_sine = north;
    body->fuel = (float)command->fuel;
    for (int index = 0; index < WHEELS; index++) {
        Wheel *wheel = &body->wheel[index];
        wheel->spin = speed / car->wheel_shape[index].radius;
        wheel->previous_spin = wheel->driven_spin = wheel->reported_spin = wheel->spin;
    }
    int gear = 1;
    while (gear + 1 < car->gears_and_neutral && body->wheel[2].spin * car->ratio[gear + 1] > 0.9f * car->rev_limit) gear++;
    engine->situation->time = command->clock; /* the clock decides how long ticks are */
    engine->robots_called_at = command->clock - 2 * ROBOT_PERIOD;
    engine->timing->lap_start = (float)command->clock;
    run_tick(copy, (Pedals){.accel = 0.3f, .clutch = 0.02f, .gear = gear});
    open_logbook(&copy->logbook, car);
}

/* Keeps the last two of the moments that REWIND goes back to. `loaded` means that the car is in the engine. */
static void count_tick(Slot *slot, bool loaded)
{
    if (slot->ticks % TICKS_BETWEEN_BOOKMARKS == 0) {
        if (loaded) store(&slot->now);
        slot->bookmarks[0] = slot->ticks ? slot->bookmarks[1] : slot->now;
        slot->bookmarks[1] = slot->now;
    }
    slot->ticks++;
}

/* A whole control period. UdpEngine does the same over UDP. */
static Period drive(const Command *command, Slot *slot, Telemetry *state)
{
    Copy *copy = &slot->now;
    uint64_t seed = (uint64_t)(command->late_seed * 0x1p48);
    unsigned short random[3] = {(unsigned short)seed, (unsigned short)(seed >> 16), (unsigned short)(seed >> 32)};
    Wishes wished = {command->steering, command->throttle, command->brake};
    double seconds = 0, previous_angle;
    Telemetry before = *state;
    load(copy);
    do {
        bool late = slot->ticks > 1 && erand48(random) < command->late_share;
        if (!late) slot->in_force = aided(&aids, state, wished);
        if (!late && !isnan(command->gear)) slot->in_force.gear = (int)command->gear;
        previous_angle = state->angle;
        run_tick(copy, slot->in_force);
        sense_tick(state, engine->cars, &copy->logbook, engine->situation->time);
        if (!isfinite(state->angle + state->speed_x)) {
            *state = before; /* and `copy` is not stored, so the slot keeps its last sound state */
            return (Period){.seconds = command->period, .blown_up = 1};
        }
        count_tick(slot, true);
        seconds += state->tick;
    } while (seconds + state->tick / 2 < command->period);
    sense_rest(state, engine->cars, &copy->logbook);
    store(copy);
    return (Period){.seconds = seconds, .angle_rate = (state->angle - previous_angle) / state->tick};
}

static void start_episode(const Command *command, Slot *slot, Telemetry *out)
{
    Copy *copy = &slot->now;
    *copy = command->kind == REWIND ? slot->bookmarks[0] : grid;
    copy->logbook.sensed_at = -1e9;
    slot->ticks = 0;
    if (command->kind == GRID && command->fuel > 0) copy->car.fuel = copy->body.fuel = (float)command->fuel;
    if (command->kind == PLACE) {
        load(copy);
        set_down(copy, command);
        store(copy);
    }
    sense_motion(out, &copy->car, &copy->logbook, copy->situation.time);
    count_tick(slot, false);
}

/* The yardstick of the benchmarks: a control period of physics alone, which is then forgotten. */
static void run_bare_physics(const Command *command, const Slot *slot)
{
    load(&slot->now);
    for (long steps = lround(command->period / PHYSICS_STEP); steps > 0; steps--)
        engine->simulate(engine->situation, PHYSICS_STEP, -1);
}

static void run_command(const Command *command, Slot *slot, Telemetry *out, Period *period)
{
    switch ((Kind)command->kind) {
    case IDLE: break;
    case DRIVE: *period = drive(command, slot, out); break;
    case SENSE: sense_ranges(out, &slot->now.car, angles); break;
    case GRID: case PLACE: case REWIND: start_episode(command, slot, out); break;
    case BARE_PHYSICS: run_bare_physics(command, slot); break;
    }
}

/* Runs the countdown as a driver does over UDP, and keeps the car as it stands at the green light. */
static void prepare_grid(void)
{
    Car *car = engine->cars;
    car->driver_kind = HUMAN_DRIVER; /* never eliminated for a slow lap */
    car->laps_left = 1 << 30;
    engine->situation->damage_limit = 0;
    open_logbook(&grid.logbook, car);
    while (!robots_due()) step_race();
    for (Telemetry unused; car->lap_time < 0; run_tick(&grid, (Pedals){.accel = 1, .gear = 1}))
        sense_motion(&unused, car, &grid.logbook, engine->situation->time);
    store(&grid);
}

void serve_batch(void)
{
    check_shared("SHARED_KINDS", COMMAND_KINDS(DESCRIBE_ONE));
    check_shared("SHARED_COMMAND", DESCRIBE(COMMAND_FIELDS));
    check_shared("SHARED_PERIOD", DESCRIBE(PERIOD_FIELDS));
    check_shared("SHARED_AIDS", DESCRIBE(AIDS_FIELDS));
    size_t count = (size_t)setting("BATCH_CARS", 0);
    int line = (int)setting("BATCH_LINE", -1);
    size_t bytes = RAYS * sizeof(double) + sizeof aids + count * (sizeof(Command) + sizeof(Period) + sizeof(Telemetry));
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, (int)setting("BATCH_MEMORY", -1), 0);
    Slot *slots = calloc(count, sizeof *slots);
    if (memory == MAP_FAILED || !slots) fail("memory");
    Aids *given_aids = (Aids *)((double *)memory + RAYS);
    aids = *given_aids;
    Command *commands = (Command *)(given_aids + 1);
    Period *periods = (Period *)(commands + count);
    Telemetry *telemetry = (Telemetry *)(periods + count);
    for (int ray = 0; ray < RAYS; ray++) angles[ray] = (float)((double *)memory)[ray];
    collisions.select = physics_symbol("dtSelectObject");
    collisions.load_matrix = physics_symbol("dtLoadMatrixf");
    collisions.proceed = physics_symbol("dtProceed");
    body = bodies();
    prepare_grid();
    for (size_t index = 0; index < count; index++) {
        start_episode(&(Command){.kind = GRID}, &slots[index], &telemetry[index]);
        sense_focus(&telemetry[index], &grid.car, NO_FOCUS);
        sense_opponents(&telemetry[index], &grid.car);
    }
    for (char signal = 0; write(line, &signal, 1) == 1 && read(line, &signal, 1) == 1;)
        for (size_t index = 0; index < count; index++)
            run_command(&commands[index], &slots[index], &telemetry[index], &periods[index]);
}
