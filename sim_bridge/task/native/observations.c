/* The twins of four terms of task/observations. The operations come in the same order, so that both round alike. */
#include "../../road/native/atlas.h"

#define OBSERVATION_LIMIT 10.0
#define MOTION_COLUMNS 13

enum { MOTION, LOOKAHEAD, TERRAIN, LIMITS, NO_MORE }; /* as TERMS in cockpit.py */

typedef struct { double steering, throttle, brake; } Wishes;

typedef struct {
    Layout layout;
    Table bends, line, terrain, corridor; /* empty where no term reads it */
    double front_radius, rear_radius;
    const unsigned char *terms; /* up to NO_MORE */
    int64_t columns;
    float *latest; /* a row per car */
} Observer;

static void motion_of(const Observer *observer, const Telemetry *state, Wishes wished, double angle_rate, double *out)
{
    double speed = state->speed_x / 3.6, height = tanh(8 * (state->z - 0.3));
    *out++ = 3 * state->angle;
    *out++ = 1.5 * state->track_pos;
    *out++ = (state->speed_x - 150) / 50;
    *out++ = asinh(state->speed_y / 12);
    *out++ = state->speed_z / 20;
    *out++ = asinh(2 * angle_rate);
    for (int wheel = 0; wheel < COUNT(state->wheel_spin); wheel++) {
        double slip = state->wheel_spin[wheel] * (wheel < 2 ? observer->front_radius : observer->rear_radius) - speed;
        *out++ = tanh(4 * (slip / fmax(speed, 10)));
    }
    *out++ = isnan(height) ? 0 : height;
    *out++ = wished.steering;
    *out++ = wished.throttle - wished.brake;
}

PREFETCHER prefetch_road(const Observer *observer, int car, const Telemetry *state)
{
    const Layout *layout = &observer->layout;
    prefetch(layout, &observer->bends, car, state, 0);
    prefetch(layout, &observer->terrain, car, state, 0);
    for (int time = 0; time < COUNT(AIM_TIMES); time++) prefetch(layout, &observer->line, car, state, AIM_TIMES[time]);
    for (int time = 0; time < COUNT(LIMIT_TIMES); time++) prefetch(layout, &observer->corridor, car, state, LIMIT_TIMES[time]);
}

static float clipped(double value)
{
    return (float)(value < -OBSERVATION_LIMIT ? -OBSERVATION_LIMIT : value > OBSERVATION_LIMIT ? OBSERVATION_LIMIT : value);
}

EXPORTED void observe(const Observer *observer, const bool *moved, const Telemetry *states, const Wishes *wished, const double *angle_rates)
{
    const Layout *layout = &observer->layout;
    for (int car = 0; car < layout->cars; car++) {
        if (!moved[car]) continue;
        if (car + 1 < layout->cars) prefetch_road(observer, car + 1, &states[car + 1]);
        const Telemetry *state = &states[car];
        double row[observer->columns], *next = row;
        for (const unsigned char *term = observer->terms; *term != NO_MORE; term++) switch (*term) {
            case MOTION:
                motion_of(observer, state, wished[car], angle_rates[car], next);
                next += MOTION_COLUMNS;
                break;
            case LOOKAHEAD:
                lookahead_of(layout, &observer->bends, &observer->line, car, state, next);
                next += lookahead_columns(&observer->bends);
                break;
            case TERRAIN:
                look_up(layout, &observer->terrain, car, state, 0, next);
                next += observer->terrain.columns;
                break;
            case LIMITS:
                limits_of(layout, &observer->corridor, car, state, next);
                next += LIMITS_COLUMNS;
                break;
        }
        for (int column = 0; column < observer->columns; column++) observer->latest[car * observer->columns + column] = clipped(row[column]);
    }
}
