/* The twins of the endings and of the reward `pace` in task/scoring, for cars that drive alone. The operations come in
 * the same order, so that both round alike. */
#include "../../road/native/atlas.h"

#define STALL_SPEED 5.0

enum { RUNNING, TIME_LIMIT, FINISHED, ALONE, STALLED, BACKWARDS, OFF_TRACK, FOUL, CRASH }; /* as ENDINGS */

typedef struct {
    Layout layout;
    Table corridor;
    double control_period, margin, track_limit, damage_limit, stall_time, end_on_foul, end_backwards;
    double crash_weight, damage_weight, steering_weight, margin_weight;
    /* An entry per car. */
    double *seconds, *distance, *damage, *slow_seconds;
    const double *time_limit, *race_laps;
    int64_t *endings;
    const bool *terminates; /* by ending */
} Scorer;

/* The highest in rank. */
static int ending_of(const Scorer *scorer, int car, const Telemetry *before, const Telemetry *after)
{
    if (after->damage - before->damage > scorer->damage_limit) return CRASH;
    if (scorer->end_on_foul && after->fouls > before->fouls) return FOUL;
    if (fabs(after->track_pos) > scorer->track_limit) return OFF_TRACK;
    if (scorer->end_backwards && fabs(after->angle) > M_PI / 2) return BACKWARDS;
    if (scorer->slow_seconds[car] >= scorer->stall_time) return STALLED;
    if (after->laps >= scorer->race_laps[car]) return FINISHED;
    if (scorer->seconds[car] >= scorer->time_limit[car] - 1e-6) return TIME_LIMIT;
    return RUNNING;
}

EXPORTED void judge(const Scorer *scorer, const bool *driving, const Telemetry *before, const Telemetry *after, const double *seconds)
{
    for (int car = 0; car < scorer->layout.cars; car++, before++, after++) {
        scorer->seconds[car] += seconds[car];
        scorer->distance[car] += after->raced - before->raced;
        scorer->damage[car] += after->damage - before->damage;
        bool is_slow = after->speed_x * cos(after->angle) < STALL_SPEED;
        scorer->slow_seconds[car] = is_slow ? scorer->slow_seconds[car] + seconds[car] : 0;
        scorer->endings[car] = driving[car] ? ending_of(scorer, car, before, after) : RUNNING;
    }
}

EXPORTED void reward(const Scorer *scorer, const bool *driving, const Telemetry *before, const Telemetry *after, const double *seconds,
                     const double *steering_change, double *out)
{
    for (int car = 0; car < scorer->layout.cars; car++, before++, after++) {
        double clearance = clearance_of(&scorer->layout, &scorer->corridor, car, after, scorer->track_limit);
        double total = (after->raced - before->raced) * scorer->control_period / fmax(seconds[car], 1e-3);
        total += scorer->crash_weight * scorer->terminates[scorer->endings[car]];
        total += scorer->damage_weight * (after->damage - before->damage);
        total += scorer->steering_weight * (steering_change[car] * steering_change[car]);
        total += scorer->margin_weight * fmax(scorer->margin - clearance, 0);
        out[car] = total * driving[car];
    }
}
