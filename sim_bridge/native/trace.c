/* Runs a race of robots, and notes where each car is ten times a second. */
#include <limits.h>
#include <stdio.h>

#include "module.h"

#define STEPS_BETWEEN_ROWS 50

void trace_race(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%strace.f32", profile_folder());
    FILE *file = fopen(path, "wb");
    if (!file) fail("disk");
    for (double longest = setting("TRACE", 0); engine->situation->state != RACE_ENDED && engine->situation->time < longest;) {
        for (int step = 0; step < STEPS_BETWEEN_ROWS; step++) step_race();
        for (const Car *car = engine->cars; car < engine->cars + engine->situation->cars; car++) {
            float row[] = {(float)car->lap, car->from_start, car->place.to_middle}; /* as robot_laps.py reads it */
            fwrite(row, sizeof row, 1, file);
        }
    }
    if (fclose(file)) fail("disk");
    announce("\"event\":\"traced\"");
}
