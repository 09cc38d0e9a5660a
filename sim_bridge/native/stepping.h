/* Steps TORCS's race engine. These run on every physics step, so they are inline. */
#pragma once
#include "torcs.h"

#define CONSOLE_STRIDE 2.0 /* seconds that one console update covers */

/* Whether the engine will call its robots at the start of the next step. */
static inline bool robots_due(void)
{
    double next = engine->situation->time + PHYSICS_STEP;
    bool green_light = next >= 0 && engine->situation->state == RACE_COUNTDOWN;
    return !green_light && next - engine->robots_called_at >= ROBOT_PERIOD;
}

/* One physics step: at this time scale it fills a whole console update. */
static inline void step_race(void)
{
    engine->wall_time = 0;
    engine->time_scale = 2 * CONSOLE_STRIDE / PHYSICS_STEP;
    engine_update();
}
