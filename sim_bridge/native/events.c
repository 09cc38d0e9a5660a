/* Tells the parent what the race engine decided: one JSON object a line, in the profile. */
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "module.h"

#define CONTACT_PAUSE 1.0 /* seconds; touches closer together are one contact */

void announce(const char *format, ...)
{
    static FILE *events;
    if (!events) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%sevents.jsonl", profile_folder());
        if (!(events = fopen(path, "a"))) _exit(1);
    }
    va_list values;
    va_start(values, format);
    fputc('{', events);
    vfprintf(events, format, values);
    fputs("}\n", events);
    va_end(values);
    fflush(events);
}

void fail(const char *reason)
{
    announce("\"event\":\"failed\",\"reason\":\"%s\"", reason);
    fflush(NULL);
    _exit(1);
}

void open_logbook(Logbook *logbook, const Car *car)
{
    *logbook = (Logbook){.lap = car->lap, .lap_valid = true, .from_start = -1, .sensed_at = -1e9, .touched_at = -1e9};
}

/* Call after every physics step: the engine forgets a lap's validity in the step that ends it.
 * Returns whether a lap has just ended. */
bool update_logbook(Logbook *logbook, const Car *car)
{
    bool ended = car->lap != logbook->lap && car->lap > 1;
    if (ended) {
        logbook->last_lap_valid = logbook->lap_valid;
        logbook->lap_valid = true;
    }
    logbook->fouls += logbook->lap_valid && !car->lap_valid;
    logbook->lap_valid = car->lap_valid;
    logbook->took_flag |= car->state & CAR_FINISHED && !(car->state & (CAR_REMOVED | CAR_ELIMINATED));
    logbook->lap = car->lap;
    return ended;
}

/* In the latest physics step. A car that alone touches a body has met a pit wall. */
bool cars_touch(void)
{
    int touching = 0;
    for (int index = 0; index < engine->situation->cars; index++) touching += (engine->cars[index].contacts & TOUCHES_BODY) != 0;
    return touching > 1;
}

/* Call for each car after a physics step in which cars touch. */
void note_contact(Logbook *logbook, const Car *car)
{
    if (!(car->contacts & TOUCHES_BODY) || logbook->took_flag) return;
    logbook->contacts += engine->situation->time - logbook->touched_at > CONTACT_PAUSE;
    logbook->touched_at = engine->situation->time;
}

void announce_lap(const Logbook *logbook, const Car *car)
{
    announce("\"event\":\"lap\",\"car\":%d,\"time\":%.3f,\"valid\":%d", car->index,
             car->last_lap_time, logbook->last_lap_valid);
}

/* Call in the step that voids the lap. The engine has these two causes, and tests the wall first. */
void announce_foul(const Car *car)
{
    announce("\"event\":\"foul\",\"car\":%d,\"cause\":\"%s\",\"from_start\":%.1f,\"side\":\"%s\"", car->index,
             car->contacts & TOUCHES_BARRIER ? "wall" : "cut corner", car->from_start,
             car->place.to_middle > 0 ? "left" : "right");
}

/* Call in the step in which a contact begins. */
void announce_contact(const Car *car)
{
    const Car *nearest = NULL;
    float least = INFINITY;
    for (const Car *other = engine->cars; other < engine->cars + engine->situation->cars; other++) {
        float metres = hypotf(other->global.position.x - car->global.position.x, other->global.position.y - car->global.position.y);
        if (other != car && other->contacts & TOUCHES_BODY && !(metres >= least)) least = metres, nearest = other;
    }
    if (!nearest) return;
    announce("\"event\":\"contact\",\"car\":%d,\"other\":%d,\"lap\":%d,\"from_start\":%.1f", car->index, nearest->index,
             car->lap > 1 ? car->lap : 1, car->from_start);
}

void announce_result(const Logbook *logbook, const Car *car)
{
    const char *outcome = logbook->took_flag ? "finished" /* whatever has befallen it since */
        : car->state & CAR_ELIMINATED                 ? "eliminated"
        : car->state & CAR_BROKEN                     ? "wrecked"
        : car->state & CAR_REMOVED                    ? "out of fuel"
                                                      : "stopped";
    announce("\"event\":\"result\",\"car\":%d,\"outcome\":\"%s\",\"position\":%d,\"damage\":%d,"
             "\"top_speed\":%.1f,\"penalty\":%.4f,\"contacts\":%d",
             car->index, outcome, car->position, car->damage + logbook->forgiven_damage,
             car->top_speed * 3.6, car->penalty, logbook->contacts);
}
