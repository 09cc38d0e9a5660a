/* Gearbox, clutch, ABS and traction control, for the batch. This is the twin of task/driving/aids.py, which drives races and
 * exported files and explains the rules. Both must round alike, so the operations come in the same order. */
#pragma once
#include <math.h>

#include "module.h"

typedef struct { double steer, accel, brake; } Wishes;

static double between(double value, double low, double high) { return value < low ? low : value > high ? high : value; }

static int choose_gear(const Aids *aids, const Telemetry *state, double speed, double driven_speed)
{
    if (aids->shifts_by_speed) {
        int gear = 1;
        while (gear < aids->top_gear && aids->shift_speeds[gear - 1] < state->speed_x) gear++;
        return gear;
    }
    int gear = (int)between(state->gear, 1, aids->top_gear);
    bool up = fmin(driven_speed / 0.98, speed / (1 - aids->shift_slip)) > aids->shift_up[gear];
    return gear + up - (speed < aids->shift_down[gear]);
}

static double slip_clutch(const Aids *aids, double geared_revs)
{
    double shortfall = fmax(aids->peak_torque_revs - geared_revs, 0);
    return between(1 - sqrt(sqrt(aids->clutch_gain / (aids->clutch_gain + shortfall))), 0.02, 0.66);
}

static Pedals aided(const Aids *aids, const Telemetry *state, Wishes wished)
{
    const double *spin = state->wheel_spin;
    double km_h = state->speed_x, speed = km_h / 3.6, reference = fmax(speed, 15);
    double driven_speed = (spin[(int)aids->driven[0]] + spin[(int)aids->driven[1]]) * (aids->driven_radius / 2);
    if (aids->steering_fade) wished.steer *= aids->steering_fade / between(km_h, aids->steering_fade, 4 * aids->steering_fade);
    if (aids->crawl_speed && km_h < aids->crawl_speed) {
        wished.accel = fmax(wished.accel, 0.5);
        wished.brake = 0;
    }
    if (aids->traction_slip) wished.accel *= between(2 - (driven_speed - speed) / (reference * aids->traction_slip), 0, 1);
    if (aids->brake_slip) {
        double rolling = (spin[0] + spin[1] + spin[2] + spin[3]) * aids->rolling_radius;
        wished.brake *= between(2 - (speed - rolling) / (reference * aids->brake_slip), 0.2, 1);
    }
    int gear = choose_gear(aids, state, speed, driven_speed);
    double clutch = aids->slips_clutch ? slip_clutch(aids, driven_speed * aids->ratios[gear] / aids->driven_radius) : 0;
    return (Pedals){(float)wished.steer, (float)wished.accel, (float)wished.brake, (float)clutch, gear};
}
