/* The SCR server. The parent binds one UDP socket per seat and hands them over. */
#include <math.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "module.h"

#define MOST_SEATS 11   /* ten clients, and a robot that is watched */
#define MOST_QUEUED 256 /* read per tick, so that a flood cannot stop the race */
#define VTORCS_TICK 0.2
#define VTORCS_SIZE 64 /* pixels each way */
#define PICTURE_VALUES (VTORCS_SIZE * VTORCS_SIZE * 3)
#define LONGEST_STATE (4096 + 4 * PICTURE_VALUES)

typedef struct {
    int car, socket;
    int own; /* its client is ours: it is always waited for, and gets further fields */
    struct sockaddr_storage client;
    socklen_t client_size;
    bool identified, answered, restart;
    bool gone; /* its client's port has closed */
    float angles[RAYS];
    Request controls;
    double focus_ready_at;
    long garbled, foreign, timeouts;
    Telemetry sent;
} Seat;

static Seat seats[MOST_SEATS];
static int seat_count;
static double timeout; /* seconds; 0 waits for ever */
static bool recording, like_vtorcs;
static double next_tick_at; /* like vtorcs only */

#define EACH(seat) for (Seat *seat = seats; seat < seats + seat_count; seat++)

void open_seats(void)
{
    const char *list = setting_text("SEATS"); /* "car:socket:own car:socket:own ..." */
    for (int used; list && seat_count < MOST_SEATS; list += used, seat_count++)
        if (sscanf(list, "%d:%d:%d%n", &seats[seat_count].car, &seats[seat_count].socket, &seats[seat_count].own, &used) != 3) break;
    timeout = setting("TIMEOUT", 0);
    recording = setting("RECORD", 0) != 0;
    like_vtorcs = setting("VTORCS", 0) != 0;
    /* gym_torcs clears the way for its own fork with `pkill torcs`, which must not end the stand-in. */
    if (like_vtorcs) prctl(PR_SET_NAME, "racer-engine");
    EACH(seat)
        if (!seat->own) setsockopt(seat->socket, IPPROTO_IP, IP_RECVERR, &(int){1}, sizeof(int));
}

/* Whether the clients are to get a state before the next physics step. */
bool clients_due(void)
{
    if (!like_vtorcs) return robots_due();
    bool due = engine->situation->state != RACE_COUNTDOWN && engine->situation->time > next_tick_at - PHYSICS_STEP / 2;
    if (due) next_tick_at += VTORCS_TICK;
    return due;
}

static bool is_client(const Seat *seat, const struct sockaddr_storage *address, socklen_t size)
{
    return seat->identified && size == seat->client_size && memcmp(address, &seat->client, size) == 0;
}

/* The system queues each datagram that met a closed port, and fails other calls until it is taken. */
static void notice_departure(Seat *seat)
{
    if (seat->own) return;
    struct sockaddr_storage address;
    for (;;) {
        struct msghdr returned = {.msg_name = &address, .msg_namelen = sizeof address};
        if (recvmsg(seat->socket, &returned, MSG_ERRQUEUE | MSG_DONTWAIT) < 0) return;
        if (seat->gone || !is_client(seat, &address, returned.msg_namelen)) continue;
        seat->gone = true;
        seat->controls = (Request){.brake = 1, .focus = NO_FOCUS};
        announce("\"event\":\"left\",\"car\":%d", seat->car);
    }
}

static bool anyone_present(void)
{
    EACH(seat)
        if (seat->identified && !seat->gone && !seat->own) return true;
    return false;
}

static void tell(Seat *seat, const char *text)
{
    notice_departure(seat);
    sendto(seat->socket, text, strlen(text) + 1, MSG_DONTWAIT, (struct sockaddr *)&seat->client, seat->client_size);
}

/* Handles one waiting datagram; false if there was none. */
static bool receive(Seat *seat)
{
    char datagram[LONGEST_REQUEST + 1];
    struct sockaddr_storage sender;
    socklen_t sender_size = sizeof sender;
    notice_departure(seat);
    ssize_t size = recvfrom(seat->socket, datagram, sizeof datagram, MSG_DONTWAIT, (struct sockaddr *)&sender, &sender_size);
    if (size < 0) return false;
    Request request;
    RequestKind kind = parse_request(datagram, (size_t)size, &request);
    if (seat->identified && !is_client(seat, &sender, sender_size)) {
        /* A race that all its clients have left starts afresh for the next, which will greet again. */
        if (kind == INIT && !seat->own && !anyone_present()) seat->restart = seat->answered = true;
        else seat->foreign++;
        return true;
    }
    seat->gone = false;
    if (kind == GARBLED) {
        seat->garbled++;
    } else if (kind == INIT) { /* a repeated one is confirmed again, and is never taken for a reply */
        if (!seat->identified) memcpy(seat->angles, request.angles, sizeof seat->angles);
        seat->client = sender;
        seat->client_size = sender_size;
        seat->identified = true;
        tell(seat, "***identified***");
    } else if (seat->identified && kind == FRAME) {
        if (seat->own) send_frame();
    } else if (seat->identified && kind == PICTURE) {
        if (seat->own && picture_bytes(seat->car)) send_picture(seat->car);
    } else if (seat->identified) {
        seat->controls = request;
        seat->answered = true;
        seat->restart = request.meta == 1;
    }
    return true;
}

/* A client that has left keeps no other waiting. */
static bool excused(const Seat *seat) { return seat->gone && anyone_present(); }

static void await_reply(Seat *seat, double deadline)
{
    while (!seat->answered && !excused(seat) && !stopping) {
        double left = fmin(deadline - wall_clock(), 0.05);
        struct timespec patience = {0, (long)(fmax(left, 0) * 1e9)};
        struct pollfd readable = {seat->socket, POLLIN, 0};
        if (ppoll(&readable, 1, &patience, NULL) > 0) receive(seat);
        else poll_view();
        if (left <= 0) break;
    }
    if (seat->answered || seat->gone || stopping) return;
    if (seat->timeouts++ == 0) announce("\"event\":\"timeout\",\"car\":%d", seat->car);
}

void await_clients(void)
{
    EACH(seat) {
        seat->controls = (Request){.brake = 1};
        seat->focus_ready_at = 0;
        seat->restart = false;
    }
    next_tick_at = 0;
    for (int missing = seat_count; missing && !stopping; poll_view()) { /* they may come in any order */
        struct pollfd readable[MOST_SEATS];
        EACH(seat) readable[seat - seats] = (struct pollfd){seat->identified ? -1 : seat->socket, POLLIN, 0};
        poll(readable, (nfds_t)seat_count, 50);
        missing = 0;
        EACH(seat) {
            if (!seat->identified) receive(seat);
            missing += !seat->identified;
        }
    }
}

static char *put(char *text, const char *name, const double *values, int count)
{
    text += sprintf(text, "(%s", name);
    for (int index = 0; index < count; index++) /* most sectors are empty, and printing is slow */
        text = values[index] == SENSOR_RANGE ? stpcpy(text, " 200") : text + sprintf(text, " %g", values[index]);
    return stpcpy(text, ")");
}

#define PUT(name, field) end = put(end, name, (const double *)&state.field, (int)(sizeof state.field / sizeof(double)))

static void put_vtorcs_fields(char *end, const Car *car, bool with_picture)
{
    double total = (double)engine->track->length * (car->lap - 1) + car->from_start;
    end = put(put(end, "totalDistFromStart", &total, 1), "lap", &(double){car->lap}, 1);
    if (!with_picture || picture_bytes(car->index) != PICTURE_VALUES) return;
    const unsigned char *pixels = picture_of(car->index);
    end = stpcpy(end, "(img");
    for (int row = VTORCS_SIZE - 1; row >= 0; row--)
        for (int index = 0; index < 3 * VTORCS_SIZE; index++) end += sprintf(end, " %d", pixels[3 * VTORCS_SIZE * row + index]);
    stpcpy(end, ")");
}

static void send_state(Seat *seat, const Car *car, Logbook *logbook)
{
    Telemetry state;
    double time = engine->situation->time;
    sense_motion(&state, car, logbook, time);
    sense_ranges(&state, car, seat->angles);
    sense_opponents(&state, car);
    double race_time = car->lap_time + car->finished_laps_time;
    bool focused = seat->controls.focus != NO_FOCUS && fabs(state.track_pos) <= 1 && seat->focus_ready_at <= race_time;
    sense_focus(&state, car, focused ? seat->controls.focus : NO_FOCUS);
    if (focused) seat->focus_ready_at = (float)(race_time + 1);

    char text[LONGEST_STATE], *end = text;
    PUT("angle", angle); PUT("curLapTime", lap_time); PUT("damage", damage);
    PUT("distFromStart", from_start); PUT("distRaced", raced); PUT("fuel", fuel); PUT("gear", gear);
    PUT("lastLapTime", last_lap_time); PUT("opponents", opponents); PUT("racePos", position);
    PUT("rpm", rpm); PUT("speedX", speed_x); PUT("speedY", speed_y); PUT("speedZ", speed_z);
    PUT("track", ranges); PUT("trackPos", track_pos); PUT("wheelSpinVel", wheel_spin);
    PUT("z", z); PUT("focus", focus); PUT("x", x); PUT("y", y); PUT("roll", roll);
    PUT("pitch", pitch); PUT("yaw", yaw); PUT("speedGlobalX", global_speed_x);
    PUT("speedGlobalY", global_speed_y);
    if (seat->own) { /* other clients may have buffers of only 1,000 bytes */
        PUT("tick", tick); PUT("laps", laps); PUT("fouls", fouls); PUT("lastLapValid", last_lap_valid);
        Pedals used = is_a_person(car->index) ? pedals_of_person(time) : car->pedals;
        if (!is_ours(car) || is_a_person(car->index))
            put(end, "robotControls", (double[]){used.accel, used.brake, used.gear, used.steer, used.clutch}, 5);
    }
    if (like_vtorcs) put_vtorcs_fields(end, car, !seat->own);
    seat->sent = state;
    seat->answered = false;
    tell(seat, text);
}

static bool has_seat(int car)
{
    EACH(seat)
        if (seat->car == car) return true;
    return false;
}

bool has_retired(int car)
{
    EACH(seat)
        if (seat->car == car) return seat->own && seat->controls.meta == RETIRE;
    return false;
}

/* Every car that is still on the track, once the replies are in. */
static void record_tick(Logbook logbooks[])
{
    EACH(seat) {
        const Car *car = &engine->cars[seat->car];
        Request controls = is_ours(car) ? seat->controls : robot_controls(car);
        if (seat->identified) tape_tick(seat->car, &seat->sent, &controls);
    }
    for (const Car *car = engine->cars; car < engine->cars + engine->situation->cars; car++)
        if (!has_seat(car->index) && !(car->state & CAR_REMOVED)) tape_robot(car, &logbooks[car->index]);
}

static void dismiss(Seat *seat, const char *message)
{
    if (seat->identified) tell(seat, message);
    seat->identified = seat->gone = false;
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
        await_reply(seat, seat->own ? INFINITY : deadline);
        if (seat->restart) return true;
        Car *car = &engine->cars[seat->car];
        const Request *asked = &seat->controls;
        if (is_ours(car)) car->pedals = (Pedals){asked->steer, asked->accel, asked->brake, asked->clutch, asked->gear};
        if (has_retired(seat->car)) car->state |= CAR_ELIMINATED; /* TORCS lifts it off the road once it stands */
    }
    if (recording) record_tick(logbooks);
    return false;
}

void dismiss_clients(const char *message)
{
    EACH(seat) {
        char angles[32 * RAYS], *end = angles;
        for (int ray = 0; ray < RAYS; ray++) end += sprintf(end, ray ? ",%g" : "%g", seat->angles[ray]);
        announce("\"event\":\"client\",\"car\":%d,\"garbled\":%ld,\"foreign\":%ld,\"timeouts\":%ld,\"angles\":[%s]",
                 seat->car, seat->garbled, seat->foreign, seat->timeouts, angles);
        dismiss(seat, message);
    }
}
