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

/* The order of Order in batch.py. */
enum { IDLE, DRIVE, SENSE, GRID, PLACE, REWIND, BARE_PHYSICS, HOLD };

typedef struct {
    double order;
    union {
        struct { double from_start, track_position, angle, speed, fuel, clock; } start;
        struct { Wishes wished; double period, manual_gear, late_share, seed; } hold;
        struct { double seconds, angle_rate; } held; /* the answer to HOLD */
    };
} Command;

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
    float speed = (float)command->start.speed;
    copy->placed = true;
    TrackPlace place = place_at(command->start.from_start, command->start.track_position);
    Pose pose = {.yaw = track_heading(&place) - (float)command->start.angle};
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
    body->fuel = (float)command->start.fuel;
    for (int index = 0; index < WHEELS; index++) {
        Wheel *wheel = &body->wheel[index];
        wheel->spin = speed / car->wheel_shape[index].radius;
        wheel->previous_spin = wheel->driven_spin = wheel->reported_spin = wheel->spin;
    }
    int gear = 1;
    while (gear + 1 < car->gears_and_neutral && body->wheel[2].spin * car->ratio[gear + 1] > 0.9f * car->rev_limit) gear++;
    engine->situation->time = command->start.clock; /* the clock decides how long ticks are */
    engine->robots_called_at = command->start.clock - 2 * ROBOT_PERIOD;
    engine->timing->lap_start = (float)command->start.clock;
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

/* A whole control period, as TorcsVectorEnv drives it over UDP with Cockpit.advance. */
static void hold(Command *command, Slot *slot, Telemetry *state)
{
    Copy *copy = &slot->now;
    uint64_t seed = (uint64_t)(command->hold.seed * 0x1p48);
    unsigned short random[3] = {(unsigned short)seed, (unsigned short)(seed >> 16), (unsigned short)(seed >> 32)};
    double seconds = 0, previous_angle;
    load(copy);
    do {
        bool late = slot->ticks > 1 && erand48(random) < command->hold.late_share;
        if (!late) slot->in_force = aided(&aids, state, command->hold.wished);
        if (!late && !isnan(command->hold.manual_gear)) slot->in_force.gear = (int)command->hold.manual_gear;
        previous_angle = state->angle;
        run_tick(copy, slot->in_force);
        sense_motion(state, engine->cars, &copy->logbook, engine->situation->time);
        count_tick(slot, true);
        seconds += state->tick;
    } while (seconds + state->tick / 2 < command->hold.period);
    store(copy);
    command->held.seconds = seconds;
    command->held.angle_rate = (state->angle - previous_angle) / state->tick;
}

static void obey(Command *command, Slot *slot, Telemetry *out)
{
    Copy *copy = &slot->now;
    int order = (int)command->order;
    if (order == HOLD) {
        hold(command, slot, out);
        return;
    }
    if (order == SENSE) {
        sense_ranges(out, &copy->car, angles);
        return;
    }
    if (order == BARE_PHYSICS) { /* the yardstick of the benchmarks: ten ticks, then forgotten */
        load(copy);
        for (int step = 0; step < 100; step++) engine->simulate(engine->situation, PHYSICS_STEP, -1);
        return;
    }
    *copy = order == REWIND ? slot->bookmarks[0] : grid;
    copy->logbook.sensed_at = -1e9;
    slot->ticks = 0;
    if (order == GRID && command->start.fuel > 0) copy->car.fuel = copy->body.fuel = (float)command->start.fuel;
    if (order == PLACE) {
        load(copy);
        set_down(copy, command);
        store(copy);
    }
    sense_motion(out, &copy->car, &copy->logbook, copy->situation.time);
    count_tick(slot, false);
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
    size_t count = (size_t)setting("BATCH_CARS", 0);
    int line = (int)setting("BATCH_LINE", -1);
    char *memory = mmap(NULL, RAYS * sizeof(double) + sizeof aids + count * (sizeof(Command) + sizeof(Telemetry)),
                        PROT_READ | PROT_WRITE, MAP_SHARED, (int)setting("BATCH_MEMORY", -1), 0);
    Slot *slots = calloc(count, sizeof *slots);
    if (memory == MAP_FAILED || !slots) fail("memory");
    Aids *given_aids = (Aids *)((double *)memory + RAYS);
    aids = *given_aids;
    Command *commands = (Command *)(given_aids + 1);
    Telemetry *telemetry = (Telemetry *)(commands + count);
    for (int ray = 0; ray < RAYS; ray++) angles[ray] = (float)((double *)memory)[ray];
    collisions.select = physics_symbol("dtSelectObject");
    collisions.load_matrix = physics_symbol("dtLoadMatrixf");
    collisions.proceed = physics_symbol("dtProceed");
    body = bodies();
    prepare_grid();
    for (size_t index = 0; index < count; index++) {
        obey(&(Command){.order = GRID}, &slots[index], &telemetry[index]);
        sense_focus(&telemetry[index], &grid.car, NO_FOCUS);
        sense_opponents(&telemetry[index], &grid.car);
    }
    for (char signal = 0; write(line, &signal, 1) == 1 && read(line, &signal, 1) == 1;)
        for (size_t index = 0; index < count; index++)
            if (commands[index].order != IDLE) obey(&commands[index], &slots[index], &telemetry[index]);
}
