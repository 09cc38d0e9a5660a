/* Sets the cars of the loaded copy down anywhere on the track, at speed. */
#include <math.h>
#include <string.h>

#include "module.h"

#define LONGEST_HOP 2.0 /* metres that a near-sighted robot can follow from one call to the next */

/* These look for each car only near where they last saw it. */
static const char *const NEAR_SIGHTED[] = {"berniw", "inferno", "lliaw", "tita", "sparkle"};

static Pose pose_at(TrackPlace *place, float angle)
{
    Pose pose = {.yaw = track_heading(place) - angle};
    track_to_world(place, &pose.x, &pose.y, 0);
    return pose;
}

static void set_down(int index, const Command *command)
{
    Car *car = &engine->cars[index];
    Body *body = &bodies()[index];
    float speed = (float)command->speed;
    TrackPlace place = place_at(command->from_start, command->track_pos);
    Pose pose = pose_at(&place, (float)command->angle);
    float east = cosf(pose.yaw), north = sinf(pose.yaw), reach = 1.3f;
#define GROUND(ahead, left) track_height_at(place.segment, pose.x + (ahead) * east - (left) * north, pose.y + (ahead) * north + (left) * east)
    float climb = (GROUND(reach, 0) - GROUND(-reach, 0)) / (2 * reach);
    pose.pitch = -asinf(fminf(fmaxf(climb, -0.8f), 0.8f));
    pose.roll = asinf(fminf(fmaxf((GROUND(0, reach) - GROUND(0, -reach)) / (2 * reach), -0.8f), 0.8f));
    pose.z = GROUND(0, 0) + body->global.position.z - track_height(&body->place); /* as high as on the grid */
    body->place = engine->timing[index].previous_place = place;
    body->local = (Motion){.position = pose, .velocity = {speed, 0, speed * climb}};
    body->global = (Motion){.position = pose, .velocity = {speed * east, speed * north, speed * climb}};
    body->yaw_cosine = east;
    body->yaw_sine = north;
    body->fuel = (float)command->fuel;
    for (int wheel = 0; wheel < WHEELS; wheel++) {
        Wheel *own = &body->wheel[wheel];
        own->spin = speed / car->wheel_shape[wheel].radius;
        own->previous_spin = own->driven_spin = own->reported_spin = own->spin;
    }
    int gear = 1;
    while (gear + 1 < car->gears_and_neutral && body->wheel[2].spin * car->ratio[gear + 1] > 0.9f * car->rev_limit) gear++;
    car->pedals = (Pedals){.accel = 0.3f, .clutch = 0.02f, .gear = gear};
    engine->timing[index].lap_start = (float)command->clock;
}

/* Call it with the grid loaded, where the cars stand on their wheels. There is a command for each. */
void place_cars(Copy *copy, const Command commands[])
{
    int cars = engine->situation->cars;
    Robot *robots[cars], idle = {.drive = leave_to_host};
    for (int index = 0; index < cars; index++) {
        set_down(index, &commands[index]);
        robots[index] = engine->cars[index].robot;
        engine->cars[index].robot = &idle; /* until the engine has seen where the cars are */
    }
    copy->placed = true;
    engine->situation->time = commands->clock; /* the clock decides how long ticks are */
    engine->robots_called_at = commands->clock - 2 * ROBOT_PERIOD;
    run_tick(copy);
    for (int index = 0; index < cars; index++) {
        engine->cars[index].robot = robots[index];
        open_logbook(&copy->cars[index].logbook, &engine->cars[index]);
    }
}

static bool is_near_sighted(const Car *car)
{
    for (size_t name = 0; name < sizeof NEAR_SIGHTED / sizeof *NEAR_SIGHTED; name++)
        if (strncmp(car->module, NEAR_SIGHTED[name], strlen(NEAR_SIGHTED[name])) == 0) return true;
    return false;
}

static void show_at(Car *car, double from_start)
{
    car->from_start = (float)fmod(from_start, engine->track->length);
    car->place = place_at(car->from_start, 0);
    car->local.position = car->global.position = pose_at(&car->place, 0);
}

/* Walks the cars along the track before the robots' eyes, from where they were to where they are in the loaded
 * copy. That spoils the engine's cars, so load the copy again afterwards. */
void lead_robots(const float were_at[])
{
    int cars = engine->situation->cars, near_sighted = 0;
    double way[cars], longest = 0, lap = engine->track->length;
    for (int index = 0; index < cars; index++) {
        way[index] = fmod(engine->cars[index].from_start - were_at[index] + lap, lap);
        longest = fmax(longest, way[index]);
        near_sighted += is_near_sighted(&engine->cars[index]);
    }
    int hops = near_sighted ? (int)ceil(longest / LONGEST_HOP) : 0;
    for (int hop = 1; hop <= hops; hop++) {
        for (int index = 0; index < cars; index++) show_at(&engine->cars[index], were_at[index] + way[index] * hop / hops);
        for (Car *car = engine->cars; car < engine->cars + cars; car++)
            if (is_near_sighted(car)) car->robot->drive(car->robot->index, car, engine->situation);
    }
}
