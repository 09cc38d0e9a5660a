/* What Python and C both read: rows of doubles. Each table gives a struct and its description, which check_shared
 * compares at start-up with the one that Python sends (see torcs/shared.py). */
#pragma once

#define TELEMETRY_FIELDS(ONE, MANY) /* scr/telemetry.py */ \
    ONE(angle) ONE(lap_time) ONE(damage) ONE(from_start) ONE(raced) ONE(fuel) ONE(gear) ONE(last_lap_time) \
    ONE(position) ONE(rpm) ONE(speed_x) ONE(speed_y) ONE(speed_z) ONE(track_pos) MANY(wheel_spin, 4) ONE(z) \
    ONE(x) ONE(y) ONE(roll) ONE(pitch) ONE(yaw) ONE(global_speed_x) ONE(global_speed_y) \
    ONE(tick) ONE(laps) ONE(fouls) ONE(last_lap_valid) MANY(ranges, 19) MANY(focus, 5) MANY(opponents, 36)

#define COMMAND_KINDS(KIND) /* engines/protocol.py, like the next two */ \
    KIND(IDLE) KIND(DRIVE) KIND(SENSE) KIND(GRID) KIND(PLACE) KIND(REWIND) KIND(BARE_PHYSICS) KIND(DRIVE_ON) KIND(REJOIN)

#define COMMAND_FIELDS(ONE, MANY) \
    ONE(kind) ONE(steering) ONE(throttle) ONE(brake) ONE(gear) ONE(clutch) ONE(period) ONE(late_share) ONE(late_seed) \
    ONE(from_start) ONE(track_pos) ONE(angle) ONE(speed) ONE(fuel) ONE(clock)

#define PERIOD_FIELDS(ONE, MANY) ONE(seconds) ONE(angle_rate) ONE(contact) ONE(blown_up) ONE(unfinished)

#define AIDS_FIELDS(ONE, MANY) /* task/driving/aids.py */ \
    ONE(steering_fade) ONE(crawl_speed) ONE(traction_slip) ONE(brake_slip) ONE(shift_slip) ONE(shifts_by_speed) \
    ONE(slips_clutch) MANY(driven, 2) ONE(driven_radius) ONE(rolling_radius) ONE(clutch_gain) ONE(peak_torque_revs) \
    ONE(top_gear) MANY(ratios, 10) MANY(shift_up, 10) MANY(shift_down, 10) MANY(shift_speeds, 10)

#define DECLARE_ONE(name) double name;
#define DECLARE_MANY(name, count) double name[count];
#define DECLARE_KIND(name) name,
#define DESCRIBE_ONE(name) #name " "
#define DESCRIBE_MANY(name, count) #name "[" #count "] "
#define DESCRIBE(FIELDS) FIELDS(DESCRIBE_ONE, DESCRIBE_MANY)

typedef struct { TELEMETRY_FIELDS(DECLARE_ONE, DECLARE_MANY) } Telemetry;
typedef struct { COMMAND_FIELDS(DECLARE_ONE, DECLARE_MANY) } Command;
typedef struct { PERIOD_FIELDS(DECLARE_ONE, DECLARE_MANY) } Period;
typedef struct { AIDS_FIELDS(DECLARE_ONE, DECLARE_MANY) } Aids;
typedef enum { COMMAND_KINDS(DECLARE_KIND) } Kind;
