/* Keeps every car's telemetry and controls of every tick, in a file for each. torcs/server.py reads them. */
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "module.h"

#define STATE_NUMBERS (sizeof(Telemetry) / sizeof(double))

static FILE *tapes[MOST_CARS];

/* A row is the state, the controls that followed, and the race's clock. */
void tape_tick(int car, const Telemetry *state, const Request *controls)
{
    if (!tapes[car]) { /* a tape starts afresh with each race that gets under way */
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%stape-%d.f32", profile_folder(), car);
        if (!(tapes[car] = fopen(path, "wb"))) fail("disk");
    }
    float sensed[STATE_NUMBERS];
    for (size_t number = 0; number < STATE_NUMBERS; number++) sensed[number] = (float)((const double *)state)[number];
    float rest[] = {
        controls->accel, controls->brake, (float)controls->gear, controls->steer, controls->clutch, (float)controls->focus,
        has_retired(car) ? RETIRE : 0, (float)engine->situation->time,
    };
    if (!fwrite(sensed, sizeof sensed, 1, tapes[car]) || !fwrite(rest, sizeof rest, 1, tapes[car])) fail("disk");
}

Request robot_controls(const Car *car)
{
    const Pedals *used = &car->pedals;
    return (Request){.accel = used->accel, .brake = used->brake, .steer = used->steer, .clutch = used->clutch, .gear = used->gear, .focus = NO_FOCUS};
}

/* For a robot that no client watches. It reads no range finders, so those are NaN. */
void tape_robot(const Car *car, Logbook *logbook)
{
    Telemetry state;
    for (size_t number = 0; number < STATE_NUMBERS; number++) ((double *)&state)[number] = NAN;
    sense_motion(&state, car, logbook, engine->situation->time);
    Request controls = robot_controls(car);
    tape_tick(car->index, &state, &controls);
}

void close_tapes(void)
{
    for (int car = 0; car < MOST_CARS; car++) {
        if (tapes[car] && fclose(tapes[car])) fail("disk");
        tapes[car] = NULL;
    }
}
