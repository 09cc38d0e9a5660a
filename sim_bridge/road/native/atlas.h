/* The twin of Atlas in road/atlas.py, for one car. That drives exported files and explains the numbers. The
 * operations come in the same order, so that both round alike. */
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "../../native/shared.h"

#define EXPORTED __attribute__((visibility("default")))
#define PREFETCHER static inline __attribute__((always_inline)) void /* gcc drops calls that seem to do nothing */
#define SLOWEST_AIM 15
#define HALF_LENGTH 2.3
#define DOUBLES_PER_CACHE_LINE 8

enum { X, Y, HEADING, WIDTH, LINE_COLUMNS };
enum { LEFT_WALL, RIGHT_WALL, LEFT_CORNER, RIGHT_CORNER, HALF_ROAD, CORRIDOR_COLUMNS };

static const double AIM_TIMES[] = {0.0, 0.3, 0.6, 1.0, 1.5, 2.2, 3.0}, LIMIT_TIMES[] = {0.0, 0.4, 1.0};
#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define LIMITS_COLUMNS (2 * COUNT(LIMIT_TIMES))

/* Each array has an entry per car. */
typedef struct {
    int64_t cars;
    const int64_t *rows, *first_row;
    const double *rows_per_metre;
} Layout;

typedef struct {
    const double *values;
    int64_t columns;
} Table;

static inline void interpolate(const Layout *layout, const Table *table, int car, double from_start, double *restrict out)
{
    double exact = from_start * layout->rows_per_metre[car], whole;
    int64_t rows = layout->rows[car], row;
    if (exact >= 0 && exact < (double)rows) { /* nearly always, and it needs no division */
        row = (int64_t)exact;
        whole = (double)row;
    } else {
        whole = floor(exact);
        row = fabs(whole) < 1e15 ? ((int64_t)whole % rows + rows) % rows : 0;
    }
    const double *before = table->values + (layout->first_row[car] + row) * table->columns, *after = before + table->columns;
    for (int column = 0; column < table->columns; column++)
        out[column] = before[column] + (after[column] - before[column]) * (exact - whole);
}

/* Where the car will be in so many seconds, if it keeps its speed. */
static inline double place_in(const Telemetry *state, double seconds)
{
    double speed = state->speed_x / 3.6;
    return state->from_start + (speed > SLOWEST_AIM ? speed : SLOWEST_AIM) * seconds;
}

static inline void look_up(const Layout *layout, const Table *table, int car, const Telemetry *state, double seconds, double *out)
{
    interpolate(layout, table, car, place_in(state, seconds), out);
}

/* Starts to bring the two rows of a later look_up into the cache, from which TORCS has pushed the tables. */
PREFETCHER prefetch(const Layout *layout, const Table *table, int car, const Telemetry *state, double seconds)
{
    double exact = place_in(state, seconds) * layout->rows_per_metre[car];
    if (!(table->values && exact >= 0 && exact < (double)layout->rows[car])) return;
    const double *rows = table->values + (layout->first_row[car] + (int64_t)exact) * table->columns;
    for (int index = 0; index < 2 * table->columns; index += DOUBLES_PER_CACHE_LINE) __builtin_prefetch(rows + index);
    __builtin_prefetch(rows + 2 * table->columns - 1);
}

static inline double wrapped(double angle)
{
    double within = angle + M_PI;
    if (fabs(within) >= 4 * M_PI) within = fmod(within, 2 * M_PI);
    else if (fabs(within) >= 2 * M_PI) within -= copysign(2 * M_PI, within); /* exactly the same, and far quicker */
    return (within < 0 ? within + 2 * M_PI : within) - M_PI;
}

static inline int lookahead_columns(const Table *bends) { return (int)bends->columns + COUNT(AIM_TIMES) - 1; }

static inline void lookahead_of(const Layout *layout, const Table *bends, const Table *line, int car, const Telemetry *state, double *out)
{
    double aims[COUNT(AIM_TIMES)][LINE_COLUMNS], *here = aims[0];
    look_up(layout, bends, car, state, 0, out);
    out += bends->columns;
    /* In a loop of their own, the look-ups wait for memory together. */
    for (int time = 0; time < COUNT(AIM_TIMES); time++) look_up(layout, line, car, state, AIM_TIMES[time], aims[time]);
    double leftward = state->track_pos * here[WIDTH] / 2, yaw = here[HEADING] - state->angle;
    double x = here[X] - leftward * sin(here[HEADING]), y = here[Y] + leftward * cos(here[HEADING]);
    for (int time = 1; time < COUNT(AIM_TIMES); time++)
        *out++ = 2.5 * wrapped(atan2(aims[time][Y] - y, aims[time][X] - x) - yaw);
}

static inline double nearness(double room) { return 2 * exp(fmax(room, -1) / -2.5) - 0.5; }

static inline void limits_of(const Layout *layout, const Table *corridor, int car, const Telemetry *state, double *out)
{
    double sides[CORRIDOR_COLUMNS], leftward = 0;
    for (int time = 0; time < COUNT(LIMIT_TIMES); time++) {
        look_up(layout, corridor, car, state, LIMIT_TIMES[time], sides);
        if (time == 0) leftward = state->track_pos * sides[HALF_ROAD];
        *out++ = nearness(fmin(sides[LEFT_WALL], sides[LEFT_CORNER]) - leftward);
        *out++ = nearness(fmin(sides[RIGHT_WALL], sides[RIGHT_CORNER]) + leftward);
    }
}

static inline double clearance_of(const Layout *layout, const Table *corridor, int car, const Telemetry *state, double track_limit)
{
    double sides[CORRIDOR_COLUMNS];
    look_up(layout, corridor, car, state, 0, sides);
    double leftward = state->track_pos * sides[HALF_ROAD], overhang = HALF_LENGTH * fabs(sin(state->angle));
    double left = fmin(sides[LEFT_WALL] - overhang, sides[LEFT_CORNER]) - leftward;
    double right = fmin(sides[RIGHT_WALL] - overhang, sides[RIGHT_CORNER]) + leftward;
    return fmin(fmin(left, right), (track_limit - fabs(state->track_pos)) * sides[HALF_ROAD]);
}
