/* Refuses a TORCS whose structures are not where torcs.h says, such as one with the SCR patch, and a Python side
 * whose rows are not those of shared.h. */
#include <dlfcn.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "module.h"

enum { BLOCK_HEADER = 16, MOST_PADDING = 40 }; /* bytes, of glibc's allocator */

static Body *car_table;

/* From the library that holds this function. */
void *symbol_beside(void *function, const char *name)
{
    Dl_info library;
    void *handle = NULL, *symbol = NULL;
    if (dladdr(function, &library)) handle = dlopen(library.dli_fname, RTLD_NOW);
    if (handle) {
        symbol = dlsym(handle, name);
        dlclose(handle);
    }
    if (!symbol) fail("layout");
    return symbol;
}

void *physics_symbol(const char *name) { return symbol_beside(engine->simulate, name); }

Body *bodies(void) { return car_table; }

static bool holds(void *block, size_t bytes)
{
    size_t room = malloc_usable_size(block), page = (size_t)sysconf(_SC_PAGESIZE);
    bool whole_pages = (room + BLOCK_HEADER) % page == 0; /* as a large block gets them */
    return room >= bytes && room < bytes + MOST_PADDING + (whole_pages ? page : 0);
}

void check_layout(void)
{
    size_t count = (size_t)engine->situation->cars;
    Body *body = car_table = *(Body **)physics_symbol("SimCarTable"); /* new with each race */
    if (sizeof(void *) != 8 || engine->situation->time != -2.0) fail("layout");
    if (!holds(engine->cars, count * sizeof(Car)) || !holds(body, count * sizeof(Body))) fail("layout");
    for (size_t index = 0; index < count; index++, body++) {
        Car *car = &engine->cars[index];
        bool agrees = body->car == car && car->index == (int)index && car->position == (int)index + 1
            && body->fuel == car->fuel && body->global.position.x == car->local.position.x
            && body->place.segment == car->place.segment && car->pedals.brake == 1.0f
            && body->wheel[3].spin == car->wheel[3].spin && car->robot
            && car->robot->index == car->slot && engine->situation->by_position[index] == car;
        if (!agrees) fail("layout");
    }
}

void check_shared(const char *name, const char *description)
{
    const char *expected = setting_text(name);
    if (!expected || strcmp(expected, description) != 0) fail("build");
}
