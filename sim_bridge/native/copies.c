/* Saved copies of the race, which take turns in the engine. Each has its own cars, clock and timing. So every copy
 * gets TORCS's own physics, lap times and lap rules, and no copy ever meets another. */
#include <stdlib.h>
#include <string.h>

#include "module.h"

static int cars;
static Body *body;
static struct {
    void (*select)(void *), (*load_matrix)(const float *), (*proceed)(void);
} collisions;

void start_copies(void)
{
    cars = engine->situation->cars;
    body = bodies();
    collisions.select = physics_symbol("dtSelectObject");
    collisions.load_matrix = physics_symbol("dtLoadMatrixf");
    collisions.proceed = physics_symbol("dtProceed");
}

static size_t copy_size(void) { return sizeof(Copy) + (size_t)cars * sizeof(SavedCar); }

Copy *new_copy(void)
{
    Copy *copy = calloc(1, copy_size());
    if (!copy) fail("memory");
    return copy;
}

void duplicate(Copy *to, const Copy *from) { memcpy(to, from, copy_size()); }

void load(const Copy *copy)
{
    *engine->situation = copy->situation;
    engine->robots_called_at = copy->robots_called_at;
    for (int index = 0; index < cars; index++) {
        const SavedCar *saved = &copy->cars[index];
        engine->cars[index] = saved->car;
        body[index] = saved->body;
        engine->timing[index] = saved->timing;
        engine->situation->by_position[saved->car.position - 1] = &engine->cars[index];
        /* The collision library remembers each car's last free pose, and must not keep another copy's. */
        collisions.select(&body[index]);
        collisions.load_matrix(saved->clear_matrix);
    }
    collisions.proceed();
}

void store(Copy *copy)
{
    copy->situation = *engine->situation;
    copy->robots_called_at = engine->robots_called_at;
    for (int index = 0; index < cars; index++) {
        SavedCar *saved = &copy->cars[index];
        saved->car = engine->cars[index];
        saved->body = body[index];
        saved->timing = engine->timing[index];
    }
}

static void run_physics_step(Copy *copy)
{
    float tested[cars][16];
    for (int index = 0; index < cars; index++) {
        /* An empty tank would make TORCS delete the collision shape that all copies share. */
        if (body[index].fuel < 0.01f) {
            body[index].fuel = 0.01f;
            engine->cars[index].pedals.accel = 0;
        }
        memcpy(tested[index], engine->cars[index].matrix, sizeof tested[index]);
    }
    step_race();
    int in_contact = 0;
    for (int index = 0; index < cars; index++) in_contact |= body[index].in_contact;
    bool cars_met = in_contact && cars_touch();
    for (int index = 0; index < cars; index++) {
        SavedCar *saved = &copy->cars[index];
        const Car *car = &engine->cars[index];
        /* From the grid the first lap's clock starts at the green light; from anywhere else, at the line. */
        if (copy->placed && saved->logbook.lap == 0 && car->lap == 1)
            engine->timing[index].lap_start = (float)engine->situation->time;
        if (!in_contact) memcpy(saved->clear_matrix, tested[index], sizeof tested[index]);
        if (cars_met && car->contacts & TOUCHES_BODY) saved->logbook.touched_at = engine->situation->time;
        update_logbook(&saved->logbook, car);
    }
}

/* The loaded copy runs, with the pedals as they stand, until the drivers' next turn. */
void run_tick(Copy *copy)
{
    do run_physics_step(copy);
    while (!robots_due());
}
