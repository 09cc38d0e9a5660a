/* The SCR sensors. Both transports read them here, rounded as the protocol prints them, so a car
 * in a batch sees the very numbers that it would see over UDP. */
#include <math.h>
#include <stdlib.h>

#include "module.h"

typedef struct { double sine, cosine; } Turn;

/* A ray within one segment: where it is, and its direction in the road's own axes. */
typedef struct {
    const Segment *segment;
    double to_left, forward, leftward;
} Ray;

static Turn *whole_turns; /* by segment id */
static bool noisy;
static unsigned short noise_state[3];

void start_sensors(void)
{
    whole_turns = calloc((size_t)engine->track->segments, sizeof *whole_turns);
    Segment *segment = engine->track->last_segment;
    for (int left = engine->track->segments; left > 0; left--, segment = segment->previous)
        whole_turns[segment->id] = (Turn){sin(segment->arc), cos(segment->arc)};
    double seed = setting("NOISE_SEED", -1);
    noisy = seed >= 0;
    uint64_t mixed = ((uint64_t)fmax(seed, 0) + 1) * 0x9e3779b97f4a7c15u;
    for (int part = 0; part < 3; part++) noise_state[part] = (unsigned short)(mixed >> (16 * part + 16));
}

static double six_digits(float value)
{
    double size = fabs(value), scale = 1;
    if (!(size > 1e-17 && size < 1e6)) return value;
    while (size * scale < 1e5) scale *= 10;
    return nearbyint(value * scale) / scale;
}

static double reading(double metres, double spread)
{
    if (noisy) {
        double size = sqrt(-2 * log(1 - erand48(noise_state)));
        metres *= 1 + spread * size * cos(2 * M_PI * erand48(noise_state));
    }
    return six_digits((float)metres);
}

static float heading_error(const Car *car)
{
    TrackPlace place = car->place;
    float angle = track_heading(&place) - car->local.position.yaw;
    while (angle > M_PI) angle = (float)(angle - 2 * M_PI);
    while (angle < -M_PI) angle = (float)(angle + 2 * M_PI);
    return angle;
}

static float track_position(const Car *car) { return 2 * car->place.to_middle / car->place.segment->width; }

/* The next two return the distance to where the ray leaves its segment, and move the ray there.
 * Its segment becomes NULL if it left through the road's edge. `along` < 0 means that the ray has
 * just entered and the whole segment lies before it. */
static double cross_straight(Ray *ray, double along)
{
    const Segment *segment = ray->segment;
    double ahead = along < 0 ? segment->length : ray->forward > 0 ? segment->length - along : along;
    double to_end = ahead / fabs(ray->forward);
    double to_edge = (ray->leftward > 0 ? ray->to_left : segment->width - ray->to_left) / fabs(ray->leftward);
    if (!(to_end < to_edge)) {
        ray->segment = NULL;
        return to_edge;
    }
    ray->to_left -= ray->leftward * to_end;
    ray->segment = ray->forward > 0 ? segment->next : segment->previous;
    return to_end;
}

static double cross_turn(Ray *ray, double along)
{
    const Segment *segment = ray->segment;
    double side = segment->shape == LEFT_TURN ? 1 : -1;
    double inner = fminf(segment->left_radius, segment->right_radius), outer = inner + segment->width;
    double radius = segment->left_radius + side * ray->to_left;
    double outward = -side * ray->leftward, around = fabs(ray->forward);

    double closest = radius * around;
    double to_edge = -radius * outward
        + (outward < 0 && closest < inner ? -sqrt(inner * inner - closest * closest)
                                          : sqrt(fmax(0, outer * outer - closest * closest)));
    Turn turn = whole_turns[segment->id];
    if (along >= 0) {
        double ahead = ray->forward > 0 ? segment->arc - along : along;
        turn = (Turn){sin(ahead), cos(ahead)};
    }
    double around_at_end = around * turn.cosine - outward * turn.sine;
    double to_end = radius * turn.sine / around_at_end;
    if (!(around_at_end > 0 && to_end < to_edge)) {
        ray->segment = NULL;
        return to_edge;
    }
    ray->to_left = side * (closest / around_at_end - segment->left_radius);
    ray->leftward = -side * (outward * turn.cosine + around * turn.sine);
    ray->segment = ray->forward > 0 ? segment->next : segment->previous;
    ray->forward = copysign(around_at_end, ray->forward);
    return to_end;
}

/* Distance to the road's edge, `degrees` clockwise from the car's nose. */
static double range(const Car *car, double degrees)
{
    double angle = -(heading_error(car) + degrees * M_PI / 180), metres = 0;
    Ray ray = {car->place.segment, car->place.to_left, cos(angle), sin(angle)};
    for (double along = fmax(car->place.along, 0); ray.segment && metres < SENSOR_RANGE; along = -1)
        metres += ray.segment->shape == STRAIGHT ? cross_straight(&ray, along) : cross_turn(&ray, along);
    return fmin(metres, SENSOR_RANGE);
}

void sense_ranges(Telemetry *out, const Car *car, const float angles[RAYS])
{
    bool on_road = fabsf(track_position(car)) <= 1;
    for (int ray = 0; ray < RAYS; ray++) out->ranges[ray] = on_road ? reading(range(car, angles[ray]), 0.1) : -1;
}

void sense_focus(Telemetry *out, const Car *car, int direction)
{
    for (int ray = 0; ray < FOCUS_RAYS; ray++)
        out->focus[ray] = direction == NO_FOCUS ? -1 : reading(range(car, direction + ray - 2), 0.01);
}

void sense_opponents(Telemetry *out, const Car *car)
{
    for (int sector = 0; sector < SECTORS; sector++) out->opponents[sector] = SENSOR_RANGE;
    for (int index = 0; index < engine->situation->cars; index++) {
        if (index == car->index) continue;
        const Pose *own = &car->local.position, *other = &engine->cars[index].local.position;
        double east = other->x - own->x, north = other->y - own->y;
        double clockwise = remainder(own->yaw - atan2(north, east), 2 * M_PI) + M_PI;
        int sector = (int)(clockwise * SECTORS / (2 * M_PI)) % SECTORS;
        if (sector >= 0) out->opponents[sector] = fmin(out->opponents[sector], hypot(east, north));
    }
    for (int sector = 0; sector < SECTORS; sector++) out->opponents[sector] = reading(out->opponents[sector], 0.02);
}

/* What is needed on every tick, also within a control period: the distance and the clock, and what the aids read. */
void sense_tick(Telemetry *out, const Car *car, Logbook *logbook, double time)
{
    float gained = logbook->from_start < 0 ? 0 : car->from_start - logbook->from_start;
    if (fabsf(gained) > 100) gained -= copysignf(engine->track->length, gained);
    logbook->raced += gained;
    logbook->from_start = car->from_start;
    double tick = time - logbook->sensed_at;
    out->tick = tick < 1 ? nearbyint(tick * 1000) / 1000 : ROBOT_PERIOD;
    logbook->sensed_at = time;

    out->angle = six_digits(heading_error(car));
    out->gear = car->gear;
    out->speed_x = six_digits((float)(car->local.velocity.x * 3.6));
    for (int wheel = 0; wheel < WHEELS; wheel++) out->wheel_spin[wheel] = six_digits(car->wheel[wheel].spin);
}

/* All else, but for the three kinds of range finder. */
void sense_rest(Telemetry *out, const Car *car, const Logbook *logbook)
{
    const Pose *pose = &car->local.position, *speed = &car->local.velocity;
    TrackPlace place = car->place;
    out->lap_time = six_digits((float)car->lap_time);
    out->damage = car->damage + logbook->forgiven_damage;
    out->from_start = six_digits(car->from_start);
    out->raced = six_digits(logbook->raced);
    out->fuel = six_digits(car->fuel);
    out->last_lap_time = six_digits((float)car->last_lap_time);
    out->position = car->position;
    out->rpm = six_digits(car->revs * 10);
    out->speed_y = six_digits((float)(speed->y * 3.6));
    out->speed_z = six_digits((float)(speed->z * 3.6));
    out->track_pos = six_digits(track_position(car));
    out->z = six_digits(pose->z - track_height(&place));
    out->x = pose->x; /* no driver reads the pose, so it is not worth rounding */
    out->y = pose->y;
    out->roll = pose->roll;
    out->pitch = pose->pitch;
    out->yaw = pose->yaw;
    out->global_speed_x = car->global.velocity.x;
    out->global_speed_y = car->global.velocity.y;
    out->laps = car->lap > 1 ? car->lap - 1 : 0;
    out->fouls = logbook->fouls;
    out->last_lap_valid = logbook->last_lap_valid;
}

void sense_motion(Telemetry *out, const Car *car, Logbook *logbook, double time)
{
    sense_tick(out, car, logbook, time);
    sense_rest(out, car, logbook);
}
