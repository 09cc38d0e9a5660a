/* Watches a race after every physics step, and announces what befalls each car up to its own flag. */
#include <math.h>
#include <string.h>

#include "module.h"

#define CONTACT_PAUSE 1.0 /* seconds; touches closer together are one contact */
#define REACH 7.0f        /* metres between the centres of cars that touch, at most */
#define KM_H 3.6
enum { WALL = MOST_CARS, GROUND, OBSTACLES }; /* what a car can hit, after the other cars */

typedef struct {
    double time;
    int lap;
    float from_start;
} Moment;

typedef struct {
    bool open;
    Moment began;
    double touched_at;
    float closing_speed; /* m/s */
    int damage[2];
} Contact;

/* A car's race. Once it has an outcome, nothing changes any more. */
typedef struct {
    const char *outcome;
    Moment ended;
    int damage;
    float top_speed, penalty;
} Sheet;

static Sheet sheets[MOST_CARS];
static Contact contacts[MOST_CARS][OBSTACLES]; /* of two cars, under the lower index first */
static Pose velocities[MOST_CARS];             /* before the latest step */
static int damages[MOST_CARS];                 /* likewise, and also after the flag */

static Moment now_for(const Car *car) { return (Moment){engine->situation->time, car->lap > 1 ? car->lap : 1, car->from_start}; }

#define MOMENT_FORMAT "\"time\":%.3f,\"lap\":%d,\"place\":%.1f"
#define MOMENT(moment) (moment).time, (moment).lap, (moment).from_start

void open_sheets(void)
{
    memset(sheets, 0, sizeof sheets);
    memset(contacts, 0, sizeof contacts);
    memset(damages, 0, sizeof damages);
}

static void close_contact(int car, int other)
{
    Contact *contact = &contacts[car][other];
    if (!contact->open) return;
    contact->open = false;
    if (other < MOST_CARS)
        announce("\"event\":\"contact\",\"cars\":[%d,%d]," MOMENT_FORMAT ",\"closing_speed\":%.1f,\"damages\":[%d,%d]", car,
                 other, MOMENT(contact->began), contact->closing_speed * KM_H, contact->damage[0], contact->damage[1]);
    else
        announce("\"event\":\"%s\",\"cars\":[%d]," MOMENT_FORMAT ",\"damages\":[%d]", other == WALL ? "wall" : "ground", car,
                 MOMENT(contact->began), contact->damage[0]);
}

/* The nearest car that it may be touching, a wall, or else the ground. */
static int obstacle_of(const Car *car)
{
    if (!(car->contacts & (TOUCHES_BODY | TOUCHES_BARRIER))) return GROUND;
    int nearest = WALL;
    float least = REACH;
    for (const Car *other = engine->cars; other < engine->cars + engine->situation->cars; other++) {
        float metres = hypotf(other->global.position.x - car->global.position.x, other->global.position.y - car->global.position.y);
        if (other != car && car->contacts & other->contacts & TOUCHES_BODY && metres < least) least = metres, nearest = other->index;
    }
    return nearest;
}

static void note_touch(const Car *car, int damage)
{
    int obstacle = obstacle_of(car);
    if (obstacle == GROUND && !damage) return;
    bool comes_second = obstacle < car->index;
    int first = comes_second ? obstacle : car->index, second = comes_second ? car->index : obstacle;
    Contact *contact = &contacts[first][second];
    if (engine->situation->time - contact->touched_at > CONTACT_PAUSE) close_contact(first, second);
    if (!contact->open) {
        *contact = (Contact){.open = true, .began = now_for(car)};
        if (second < MOST_CARS)
            contact->closing_speed = hypotf(velocities[first].x - velocities[second].x, velocities[first].y - velocities[second].y);
    }
    contact->touched_at = engine->situation->time;
    contact->damage[comes_second] += damage;
}

/* The engine has these two causes, and tests the wall first. */
static void announce_foul(const Car *car)
{
    announce("\"event\":\"void lap\",\"cars\":[%d]," MOMENT_FORMAT ",\"cause\":\"%s\",\"side\":\"%s\"", car->index,
             MOMENT(now_for(car)), car->contacts & TOUCHES_BARRIER ? "wall" : "cut corner",
             car->place.to_middle > 0 ? "left" : "right");
}

/* To end the race TORCS also flags cars that are nowhere near the line, so only one that ends a lap has finished. */
static const char *outcome_of(const Car *car, bool lap_ended, bool race_ended)
{
    bool flagged = car->state & CAR_FINISHED;
    if (car->state & CAR_ELIMINATED) return has_retired(car->index) ? "retired" : "eliminated";
    if (flagged && lap_ended && !(car->state & CAR_REMOVED)) return "finished";
    if (!(flagged || race_ended || car->state & CAR_REMOVED)) return NULL;
    if (car->state & CAR_BROKEN) return "wrecked";
    if (car->state & (CAR_REMOVED | CAR_OUT_OF_FUEL)) return "out of fuel";
    return flagged ? "did not finish" : "stopped";
}

static void update_sheet(const Car *car, bool lap_ended, bool race_ended)
{
    Sheet *sheet = &sheets[car->index];
    *sheet = (Sheet){outcome_of(car, lap_ended, race_ended), now_for(car), damages[car->index], car->top_speed, car->penalty};
    sheet->ended.lap -= lap_ended;
}

void watch_step(Logbook logbooks[])
{
    int cars = engine->situation->cars;
    for (int index = 0; index < cars; index++) {
        const Car *car = &engine->cars[index];
        Logbook *logbook = &logbooks[index];
        int fouls = logbook->fouls, damage = car->damage + logbook->forgiven_damage;
        int new_damage = damage > damages[index] ? damage - damages[index] : 0; /* a pit stop repairs some */
        bool lap_ended = update_logbook(logbook, car);
        damages[index] = damage;
        if (sheets[index].outcome) continue;
        note_touch(car, new_damage);
        if (lap_ended)
            announce("\"event\":\"lap\",\"car\":%d,\"time\":%.3f,\"valid\":%d", index, car->last_lap_time, logbook->last_lap_valid);
        if (logbook->fouls > fouls) announce_foul(car);
        update_sheet(car, lap_ended, false);
    }
    for (int index = 0; index < cars; index++) velocities[index] = engine->cars[index].global.velocity;
}

void announce_results(void)
{
    for (int index = 0; index < engine->situation->cars; index++)
        for (int other = 0; other < OBSTACLES; other++) close_contact(index, other);
    for (int index = 0; index < engine->situation->cars; index++) {
        const Sheet *sheet = &sheets[index];
        if (!sheet->outcome) update_sheet(&engine->cars[index], false, true);
        announce("\"event\":\"result\",\"car\":%d,\"outcome\":\"%s\",\"position\":%d,\"damage\":%d,\"top_speed\":%.1f,"
                 "\"penalty\":%.4f," MOMENT_FORMAT, index, sheet->outcome, engine->cars[index].position, sheet->damage,
                 sheet->top_speed * KM_H, sheet->penalty, MOMENT(sheet->ended));
    }
}
