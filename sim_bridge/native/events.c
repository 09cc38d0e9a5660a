/* Tells the parent what the race engine decided: one JSON object a line, in the profile. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "module.h"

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
