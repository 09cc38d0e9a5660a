/* Batch stepping: Python's commands to many copies of the race, with a row for each car of each. Robots keep
 * memories that cannot be copied, so a batch with any has only one copy. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "aids.h"
#include "module.h"

#define TICKS_BETWEEN_BOOKMARKS 75
#define PARKING_GAP 8.0 /* metres between the cars that wait in the workshop */
#define MOST_GEAR 100 /* TORCS ignores a gear that the car lacks */

/* What is the same for a place on the grid in every copy. */
typedef struct {
    double angles[RAYS];
    Aids aids;
    double piloted; /* 1 if it gets a pilot's controls on every tick */
} Seat;

/* One race, and its rows in the shared memory. */
typedef struct {
    Copy *now, *bookmarks[2];
    int ticks;
    double seconds, began;               /* of the control period under way */
    unsigned short random[MOST_CARS][3]; /* for its late replies */
    const Command *commands;
    Period *periods;
    Telemetry *states;
    unsigned char *pictures; /* of the cars that have a camera, one after the other */
} Slot;

static int cars;
static size_t bytes_of_pictures; /* for one race */
static bool ours[MOST_CARS], piloted[MOST_CARS], any_piloted;
static Aids aids[MOST_CARS];
static float angles[MOST_CARS][RAYS];
static Copy *grid, *workshop; /* the second is where rejoining cars are set down */

#define EACH_CAR(index) for (int index = 0; index < cars; index++)

/* Keeps the last two of the moments that REWIND goes back to. Call it with the race loaded. */
static void count_tick(Slot *slot)
{
    if (++slot->ticks % TICKS_BETWEEN_BOOKMARKS) return;
    store(slot->now);
    Copy *oldest = slot->bookmarks[0];
    slot->bookmarks[0] = slot->bookmarks[1];
    duplicate(slot->bookmarks[1] = oldest, slot->now);
}

static void sense_traffic(Slot *slot)
{
    if (cars > 1) EACH_CAR(index) if (ours[index] && !piloted[index]) sense_opponents(&slot->states[index], &engine->cars[index]);
}

static void seed_lateness(unsigned short random[3], double share)
{
    uint64_t seed = (uint64_t)(share * 0x1p48);
    for (int part = 0; part < 3; part++) random[part] = (unsigned short)(seed >> 16 * part);
}

/* A late reply leaves the pedals as they are. */
static void work_pedals(Slot *slot, int index)
{
    const Command *command = &slot->commands[index];
    Pedals *in_force = &slot->now->cars[index].in_force;
    if (piloted[index]) {
        int gear = (int)fmin(fmax(command->gear, -MOST_GEAR), MOST_GEAR);
        *in_force = (Pedals){(float)command->steering, (float)command->throttle, (float)command->brake, (float)command->clutch, gear};
    } else if (!(slot->ticks && erand48(slot->random[index]) < command->late_share)) {
        *in_force = aided(&aids[index], &slot->states[index], (Wishes){command->steering, command->throttle, command->brake});
        if (!isnan(command->gear)) in_force->gear = (int)command->gear;
    }
    engine->cars[index].pedals = *in_force;
}

/* A pilot reads all its sensors on every tick. */
static void sense_for_pilots(Slot *slot)
{
    if (any_piloted) EACH_CAR(index) if (piloted[index]) {
        sense_rest(&slot->states[index], &engine->cars[index], &slot->now->cars[index].logbook);
        sense_ranges(&slot->states[index], &engine->cars[index], angles[index]);
        sense_opponents(&slot->states[index], &engine->cars[index]);
    }
}

static void begin_period(Slot *slot)
{
    slot->seconds = 0;
    slot->began = slot->now->situation.time;
    EACH_CAR(index) seed_lateness(slot->random[index], slot->commands[index].late_seed);
}

/* The rest of the control period or, among pilots, its next tick. UdpEngine does the same over UDP. */
static void drive(Slot *slot)
{
    Copy *copy = slot->now;
    Telemetry *states = slot->states, before[cars];
    double previous_angle[cars];
    bool unfinished;
    memcpy(before, states, sizeof before);
    load(copy);
    do {
        EACH_CAR(index) if (ours[index]) work_pedals(slot, index);
        run_tick(copy);
        bool sound = true;
        EACH_CAR(index) {
            previous_angle[index] = states[index].angle;
            sense_tick(&states[index], &engine->cars[index], &copy->cars[index].logbook, engine->situation->time);
            sound &= isfinite(states[index].angle + states[index].speed_x);
        }
        if (!sound) {
            memcpy(states, before, sizeof before); /* and `copy` is not stored, so it keeps its last sound state */
            EACH_CAR(index) slot->periods[index] = (Period){.seconds = slot->commands->period, .blown_up = 1};
            return;
        }
        count_tick(slot);
        slot->seconds += states->tick;
        unfinished = slot->seconds + states->tick / 2 < slot->commands->period;
    } while (unfinished && !any_piloted);
    EACH_CAR(index) {
        const Logbook *logbook = &copy->cars[index].logbook;
        if (!unfinished) sense_rest(&states[index], &engine->cars[index], logbook);
        slot->periods[index] = (Period){
            .seconds = slot->seconds, .angle_rate = (states[index].angle - previous_angle[index]) / states->tick,
            .contact = logbook->touched_at > slot->began, .unfinished = unfinished,
        };
    }
    if (!unfinished) sense_traffic(slot);
    sense_for_pilots(slot);
    store(copy);
}

static void start_episode(Slot *slot, Kind kind)
{
    Copy *copy = slot->now;
    float were_at[cars];
    EACH_CAR(index) were_at[index] = copy->cars[index].car.from_start;
    duplicate(copy, kind == REWIND ? slot->bookmarks[0] : grid);
    EACH_CAR(index) {
        SavedCar *saved = &copy->cars[index];
        double fuel = slot->commands[index].fuel;
        saved->logbook.sensed_at = -1e9;
        if (kind == GRID && fuel > 0) saved->car.fuel = saved->body.fuel = (float)fuel;
    }
    load(copy);
    if (kind == PLACE) place_cars(copy, slot->commands);
    EACH_CAR(index) sense_motion(&slot->states[index], &engine->cars[index], &copy->cars[index].logbook, engine->situation->time);
    sense_traffic(slot);
    sense_for_pilots(slot);
    store(copy);
    lead_robots(were_at);
    slot->ticks = 0;
    duplicate(slot->bookmarks[0], copy);
    duplicate(slot->bookmarks[1], copy);
}

/* Setting a car down takes a tick, which the others must not have. So that is done in a race of its own. */
static void rejoin(Slot *slot, int index)
{
    Copy *copy = slot->now;
    Command places[cars];
    double lap = engine->track->length;
    EACH_CAR(other) {
        places[other] = slot->commands[index];
        places[other].clock = copy->situation.time;
        if (other != index) places[other].from_start = fmod(places[other].from_start + lap / 4 + PARKING_GAP * other, lap);
    }
    duplicate(workshop, grid);
    load(workshop);
    place_cars(workshop, places);
    store(workshop);
    SavedCar *saved = &copy->cars[index];
    int position = saved->car.position; /* the engine's order must stay whole until it sorts again */
    *saved = workshop->cars[index];
    saved->car.position = position;
    copy->placed = true;
}

static void rejoin_cars(Slot *slot)
{
    Copy *copy = slot->now;
    EACH_CAR(index) if (slot->commands[index].kind == REJOIN) rejoin(slot, index);
    load(copy);
    EACH_CAR(index) if (slot->commands[index].kind == REJOIN)
        sense_motion(&slot->states[index], &engine->cars[index], &copy->cars[index].logbook, engine->situation->time);
    sense_traffic(slot);
}

/* The yardstick of the benchmarks: a control period of physics alone, which is then forgotten. */
static void run_bare_physics(const Slot *slot)
{
    load(slot->now);
    for (long steps = lround(slot->commands->period / PHYSICS_STEP); steps > 0; steps--)
        engine->simulate(engine->situation, PHYSICS_STEP, -1);
}

static void sense_costly(Slot *slot)
{
    unsigned char *picture = slot->pictures;
    if (bytes_of_pictures) load(slot->now);
    EACH_CAR(index) {
        if (ours[index] && !piloted[index]) sense_ranges(&slot->states[index], &slot->now->cars[index].car, angles[index]);
        if (picture_bytes(index) && slot->commands[index].kind == SENSE) take_picture(index, picture);
        picture += picture_bytes(index);
    }
}

/* All cars of a race that are not idle have commands of one kind. */
static void run_commands(Slot *slot)
{
    Kind kind = IDLE;
    EACH_CAR(index) if (slot->commands[index].kind != IDLE) kind = (Kind)slot->commands[index].kind;
    switch (kind) {
    case IDLE: break;
    case REJOIN: rejoin_cars(slot); break;
    case DRIVE: begin_period(slot); drive(slot); break;
    case DRIVE_ON: drive(slot); break;
    case SENSE: sense_costly(slot); break;
    case GRID: case PLACE: case REWIND: start_episode(slot, kind); break;
    case BARE_PHYSICS: run_bare_physics(slot); break;
    }
}

/* Runs the countdown as a driver does over UDP, and keeps the cars as they stand at the green light. */
static void prepare_grid(void)
{
    grid = new_copy();
    workshop = new_copy();
    engine->situation->damage_limit = 0;
    EACH_CAR(index) {
        Car *car = &engine->cars[index];
        car->driver_kind = HUMAN_DRIVER; /* never eliminated for a slow lap */
        car->laps_left = 1 << 30;
        open_logbook(&grid->cars[index].logbook, car);
    }
    while (!robots_due()) step_race();
    for (Telemetry unused; engine->cars->lap_time < 0; run_tick(grid))
        EACH_CAR(index) {
            sense_motion(&unused, &engine->cars[index], &grid->cars[index].logbook, engine->situation->time);
            if (ours[index]) engine->cars[index].pedals = (Pedals){.accel = 1, .gear = 1};
        }
    store(grid);
}

static void take_seats(const Seat *seats)
{
    EACH_CAR(index) {
        ours[index] = is_ours(&engine->cars[index]);
        aids[index] = seats[index].aids;
        any_piloted |= piloted[index] = seats[index].piloted != 0;
        for (int ray = 0; ray < RAYS; ray++) angles[index][ray] = (float)seats[index].angles[ray];
    }
}

static Slot open_slot(const Command *commands, Period *periods, Telemetry *states, unsigned char *pictures)
{
    Slot slot = {new_copy(), {new_copy(), new_copy()}, .commands = commands, .periods = periods, .states = states, .pictures = pictures};
    duplicate(slot.now, grid);
    start_episode(&slot, GRID);
    EACH_CAR(index) {
        sense_focus(&states[index], &engine->cars[index], NO_FOCUS);
        sense_opponents(&states[index], &engine->cars[index]);
    }
    return slot;
}

void serve_batch(void)
{
    check_shared("SHARED_KINDS", COMMAND_KINDS(DESCRIBE_ONE));
    check_shared("SHARED_COMMAND", DESCRIBE(COMMAND_FIELDS));
    check_shared("SHARED_PERIOD", DESCRIBE(PERIOD_FIELDS));
    check_shared("SHARED_AIDS", DESCRIBE(AIDS_FIELDS));
    cars = engine->situation->cars;
    int races = (int)setting("BATCH_RACES", 0), rows = races * cars, line = (int)setting("BATCH_LINE", -1);
    size_t bytes = (size_t)cars * sizeof(Seat) + (size_t)rows * (sizeof(Command) + sizeof(Period) + sizeof(Telemetry));
    EACH_CAR(index) bytes_of_pictures += picture_bytes(index);
    bytes += (size_t)races * bytes_of_pictures;
    Seat *seats = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, (int)setting("BATCH_MEMORY", -1), 0);
    Slot *slots = calloc((size_t)races, sizeof *slots);
    if (seats == MAP_FAILED || !slots) fail("memory");
    Command *commands = (Command *)(seats + cars);
    Period *periods = (Period *)(commands + rows);
    Telemetry *states = (Telemetry *)(periods + rows);
    unsigned char *pictures = (unsigned char *)(states + rows);
    take_seats(seats);
    start_copies();
    prepare_grid();
    for (int race = 0; race < races; race++)
        slots[race] = open_slot(commands + race * cars, periods + race * cars, states + race * cars, pictures + race * bytes_of_pictures);
    for (char signal = 0; write(line, &signal, 1) == 1 && read(line, &signal, 1) == 1;)
        for (int race = 0; race < races; race++) run_commands(&slots[race]);
}
