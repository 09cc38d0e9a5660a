/* Measures the loaded track and the first car, for drivers to carry with them. */
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "module.h"

#define SPACING 2.0     /* metres between samples */
#define GOOD_GRIP 0.85f /* of the road's friction: such a verge counts as paved */
#define VERGE 2.0f      /* metres beside the road that a racing car's wheels may use */

TrackPlace place_at(double from_start, double track_position)
{
    Segment *segment = engine->track->last_segment;
    while (segment->id > 0 && from_start < segment->from_start) segment = segment->previous;
    float along = (float)(from_start - segment->from_start);
    float to_middle = (float)track_position * segment->width / 2;
    return (TrackPlace){
        .segment = segment, .along = segment->shape == STRAIGHT ? along : along / segment->radius,
        .to_right = segment->width / 2 + to_middle, .to_middle = to_middle,
        .to_left = segment->width / 2 - to_middle,
    };
}

/* Metres beside the road until a wall, or a surface with less than this friction. */
static float room(TrackPlace *place, int side, float least_friction)
{
    float metres = 0;
    for (Segment *strip = place->segment->side[side]; strip; strip = strip->side[side]) {
        if (strip->style >= STYLE_WALL || strip->surface->friction < least_friction) break;
        metres += track_width(strip, place->along); /* in a turn, both count it in radians */
    }
    return metres;
}

typedef struct { float kerb, friction, roughness; } Verge;

/* The highest kerb, and the mean surface. Where a wall stands at the road's edge, all are 0. */
static Verge verge(TrackPlace *place, int side)
{
    Verge found = {0};
    float metres = 0;
    for (Segment *strip = place->segment->side[side]; strip && strip->style < STYLE_WALL; strip = strip->side[side]) {
        float width = fminf(track_width(strip, place->along), VERGE - metres);
        if (width <= 0) continue;
        if (strip->style == STYLE_KERB) found.kerb = fmaxf(found.kerb, strip->height);
        found.friction += width * strip->surface->friction;
        found.roughness += width * strip->surface->roughness;
        metres += width;
    }
    return metres ? (Verge){found.kerb, found.friction / metres, found.roughness / metres} : found;
}

/* Where cutting the corner voids a lap: 1 on the left, -1 on the right. The pit lane counts as road. */
static float guarded_side(const Segment *segment)
{
    const Track *track = engine->track;
    if (segment->shape == STRAIGHT) return 0;
    if (track->pit_kind == PITS_BESIDE_THE_ROAD && track->pit_side == segment->shape) {
        bool after_entry = segment->id >= track->pit_entry->id, before_exit = segment->id <= track->pit_exit->id;
        bool spans_the_line = track->pit_entry->id >= track->pit_exit->id;
        if (spans_the_line ? after_entry || before_exit : after_entry && before_exit) return 0;
    }
    return segment->shape == LEFT_TURN ? 1 : -1;
}

static void write_track(FILE *file)
{
    int samples = (int)ceil(engine->track->length / SPACING);
    for (int sample = 0; sample < samples; sample++) {
        double from_start = (double)engine->track->length * sample / samples;
        TrackPlace middle = place_at(from_start, 0);
        TrackPlace left = place_at(from_start, 0.9), right = place_at(from_start, -0.9);
        float x, y, width = middle.segment->width, friction = middle.segment->surface->friction;
        track_to_world(&middle, &x, &y, 0);
        Verge left_verge = verge(&middle, LEFT_SIDE), right_verge = verge(&middle, RIGHT_SIDE);
        float row[] = { /* the order of MAP_COLUMNS in track_map.py */
            x, y, track_height(&middle), track_heading(&middle), width,
            (track_height(&left) - track_height(&right)) / (0.9f * width), friction,
            room(&middle, LEFT_SIDE, GOOD_GRIP * friction), room(&middle, RIGHT_SIDE, GOOD_GRIP * friction),
            room(&middle, LEFT_SIDE, 0), room(&middle, RIGHT_SIDE, 0), guarded_side(middle.segment),
            middle.segment->surface->roughness, left_verge.kerb, right_verge.kerb,
            left_verge.friction, right_verge.friction, left_verge.roughness, right_verge.roughness,
        };
        fwrite(row, sizeof row, 1, file);
    }
}

void write_survey(void)
{
    char path[PATH_MAX], ratios[256] = "";
    snprintf(path, sizeof path, "%strack.f32", profile_folder());
    FILE *file = fopen(path, "wb");
    if (!file) fail("disk");
    write_track(file);
    if (fclose(file)) fail("disk");

    Car *car = engine->cars;
    for (int gear = 1, used = 0; gear < car->gears_and_neutral && gear < 9; gear++)
        used += snprintf(ratios + used, sizeof ratios - (size_t)used, "%s%.6g", gear > 1 ? "," : "",
                         car->ratio[gear + 1]);
    Segment *last = engine->track->last_segment;
    TrackPlace start = place_at(0, 0), end = place_at(engine->track->length, 0);
    float x[2], y[2];
    track_to_world(&start, &x[0], &y[0], 0);
    track_to_world(&end, &x[1], &y[1], 0);
    announce("\"event\":\"survey\",\"length\":%.9g,\"gap\":%.3f,\"ratios\":[%s],\"rev_limit\":%.6g,"
             "\"peak_torque_revs\":%.6g,\"peak_torque\":%.6g,\"engine_inertia\":%.6g,"
             "\"wheel_radii\":[%.6g,%.6g],\"drive\":\"%c\",\"fuel\":%.1f",
             last->from_start + last->length, hypotf(x[1] - x[0], y[1] - y[0]), ratios, car->rev_limit,
             car->peak_torque_revs, car->peak_torque, bodies()->engine_inertia,
             car->wheel_shape[0].radius, car->wheel_shape[2].radius,
             parameters_text(car->parameters, "Drivetrain", "type", "RWD")[0], car->fuel);
}
