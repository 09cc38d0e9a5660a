/* The SCR server. The parent binds one UDP socket per seat and hands them over. */
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "module.h"

#define MOST_SEATS 10
#define MOST_QUEUED 256 /* read per tick, so that a flood cannot stop the race */

typedef struct {
    int car, socket;
    struct sockaddr_storage client;
    socklen_t client_size;
    bool identified, answered, restart;
    float angles[RAYS];
    Request controls;
    double focus_ready_at;
    long garbled, foreign, timeouts;
    Telemetry sent;
    FILE *tape; /* each tick's state and the controls that followed, if the race is recorded */
} Seat;

static Seat seats[MOST_SEATS];
static int seat_count;
static double timeout; /* seconds; 0 waits for ever */
static bool own_client, recording;

#define EACH(seat) for (Seat *seat = seats; seat < seats + seat_count; seat++)

void open_seats(void)
{
    const char *list = getenv("RACER_SEATS"); /* "car:socket car:socket ..." */
    for (int used; list && seat_count < MOST_SEATS; list += used, seat_count++)
        if (sscanf(list, "%d:%d%n", &seats[seat_count].car, &seats[seat_count].socket, &used) != 2) break;
    timeout = setting("TIMEOUT", 0);
    own_client = setting("OWN_CLIENT", 0) != 0;
    recording = setting("RECORD", 0) != 0;
}

static void tell(Seat *seat, const char *text)
{
    sendto(seat->socket, text, strlen(text) + 1, MSG_DONTWAIT, (struct sockaddr *)&seat->client, seat->client_size);
}

/* Handles one waiting datagram; false if there was none. */
static bool receive(Seat *seat)
{
    char datagram[LONGEST_REQUEST + 1];
    struct sockaddr_storage sender;
    socklen_t sender_size = sizeof sender;
    ssize_t size = recvfrom(seat->socket, datagram, sizeof datagram, MSG_DONTWAIT, (struct sockaddr *)&sender, &sender_size);
    if (size < 0) return false;
    if (seat->identified && (sender_size != seat->client_size || memcmp(&sender, &seat->client, sender_size))) {
        seat->foreign++;
        return true;
    }
    Request request;
    RequestKind kind = parse_request(datagram, (size_t)size, &request);
    if (kind == GARBLED) {
        seat->garbled++;
    } else if (kind == INIT) { /* a repeated one is confirmed again, and is never taken for a reply */
        if (!seat->identified) memcpy(seat->angles, request.angles, sizeof seat->angles);
        seat->client = sender;
        seat->client_size = sender_size;
        seat->identified = true;
        tell(seat, "***identified***");
    } else if (seat->identified && kind == FRAME) {
        if (own_client) send_frame();
    } else if (seat->identified) {
        seat->controls = request;
        seat->answered = true;
        seat->restart = request.meta == 1;
    }
    return true;
}

/* Reads from a seat until *done; false if time ran out. */
static bool wait_for(Seat *seat, const bool *done, double deadline)
{
    while (!*done && !stopping) {
        double left = fmin(deadline - wall_clock(), 0.05);
        struct timespec patience = {0, (long)(fmax(left, 0) * 1e9)};
        struct pollfd readable = {seat->socket, POLLIN, 0};
        if (ppoll(&readable, 1, &patience, NULL) > 0) receive(seat);
        else poll_view();
        if (left <= 0) break;
    }
    return *done;
}

void await_clients(void)
{
    EACH(seat) {
        seat->controls = (Request){.brake = 1};
        seat->focus_ready_at = 0;
        seat->restart = false;
        wait_for(seat, &seat->identified, INFINITY);
    }
}

static char *put(char *text, const char *name, const double *values, int count)
{
    text += sprintf(text, "(%s", name);
    for (int index = 0; index < count; index++) text += sprintf(text, " %g", values[index]);
    return stpcpy(text, ")");
}

#define PUT(name, field) end = put(end, name, (const double *)&state.field, (int)(sizeof state.field / sizeof(double)))

static void send_state(Seat *seat, const Car *car, Logbook *logbook)
{
    Telemetry state;
    double time = engine->situation->time;
    sense_motion(&state, car, logbook, time);
    sense_ranges(&state, car, seat->angles);
    sense_opponents(&state, car);
    double race_time = car->lap_time + car->finished_laps_time;
    bool focused = seat->controls.focus != NO_FOCUS && fabs(state.track_position) <= 1 && seat->focus_ready_at <= race_time;
    sense_focus(&state, car, focused ? seat->controls.focus : NO_FOCUS);
    if (focused) seat->focus_ready_at = (float)(race_time + 1);

    char text[4096], *end = text;
    PUT("angle", angle); PUT("curLapTime", lap_time); PUT("damage", damage);
    PUT("distFromStart", from_start); PUT("distRaced", raced); PUT("fuel", fuel); PUT("gear", gear);
    PUT("lastLapTime", last_lap_time); PUT("opponents", opponents); PUT("racePos", position);
    PUT("rpm", rpm); PUT("speedX", speed[0]); PUT("speedY", speed[1]); PUT("speedZ", speed[2]);
    PUT("track", ranges); PUT("trackPos", track_position); PUT("wheelSpinVel", wheel_spin);
    PUT("z", z); PUT("focus", focus); PUT("x", x); PUT("y", y); PUT("roll", roll);
    PUT("pitch", pitch); PUT("yaw", yaw); PUT("speedGlobalX", global_speed[0]);
    PUT("speedGlobalY", global_speed[1]);
    if (own_client) { /* other clients may have buffers of only 1,000 bytes */
        PUT("tick", tick); PUT("laps", laps); PUT("fouls", fouls); PUT("lastLapValid", last_lap_valid);
        const Pedals *used = &car->pedals;
        if (!is_ours(car)) put(end, "robotControls", (double[]){used->accel, used->brake, used->gear, used->steer, used->clutch}, 5);
    }
    seat->sent = state;
    seat->answered = false;
    tell(seat, text);
}

/* The tape starts afresh with each race that gets under way. */
static void record_tick(Seat *seat)
{
    if (!seat->tape) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%stape-%d.f64", profile_folder(), seat->car);
        if (!(seat->tape = fopen(path, "wb"))) fail("disk");
    }
    const Request *asked = &seat->controls;
    double controls[] = {asked->accel, asked->brake, asked->gear, asked->steer, asked->clutch, asked->focus, 0};
    if (!fwrite(&seat->sent, sizeof seat->sent, 1, seat->tape) || !fwrite(controls, sizeof controls, 1, seat->tape))
        fail("disk");
}

static void dismiss(Seat *seat, const char *message)
{
    if (seat->identified) tell(seat, message);
    seat->identified = false;
}

/* One tick for all seats. Returns whether a client asked for a restart. */
bool exchange(Logbook logbooks[])
{
    EACH(seat) {
        Car *car = &engine->cars[seat->car];
        if (car->state & CAR_REMOVED) dismiss(seat, "***shutdown***");
        if (!seat->identified) continue;
        /* Late replies are taken now; left in the queue, they would delay every later one. */
        for (int read = 0; read < MOST_QUEUED && !seat->restart && receive(seat); read++) {}
        if (seat->restart) return true;
        send_state(seat, car, &logbooks[seat->car]);
    }
    double deadline = timeout > 0 ? wall_clock() + timeout : INFINITY;
    EACH(seat) {
        if (!seat->identified) continue;
        if (!wait_for(seat, &seat->answered, deadline) && !stopping) seat->timeouts++;
        if (seat->restart) return true;
        Car *car = &engine->cars[seat->car];
        const Request *asked = &seat->controls;
        if (is_ours(car)) car->pedals = (Pedals){asked->steer, asked->accel, asked->brake, asked->clutch, asked->gear};
        if (recording) record_tick(seat);
    }
    return false;
}

void dismiss_clients(const char *message)
{
    EACH(seat) {
        announce("\"event\":\"traffic\",\"car\":%d,\"garbled\":%ld,\"foreign\":%ld,\"timeouts\":%ld",
                 seat->car, seat->garbled, seat->foreign, seat->timeouts);
        if (seat->tape) fclose(seat->tape);
        seat->tape = NULL;
        dismiss(seat, message);
    }
}
