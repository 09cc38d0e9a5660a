/* The robot that TORCS loads for each of our cars. It has the SCR patch's name, so existing race
 * files work. It only supplies the car's set-up: the host drives, between the engine's steps. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "module.h"

#define SLOTS 10

static void choose_setup(int slot, Track *track, void *defaults, void **setup, void *situation)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%sdrivers/scr_server/setup-%d.xml", profile_folder(), slot);
    *setup = parameters_read(path, 1); /* NULL without a file, which means the stock car */
}

void leave_to_host(int slot, void *car, void *situation) {}

bool is_ours(const Car *car) { return strcmp(car->module, "scr_server") == 0; }

static int start_robot(int slot, void *robot)
{
    *(Robot *)robot = (Robot){
        .new_track = choose_setup, .new_race = leave_to_host, .drive = leave_to_host, .index = slot,
    };
    return 0;
}

EXPORTED int scr_server(ModuleEntry *entries)
{
    for (int slot = 0; slot < SLOTS; slot++)
        entries[slot] = (ModuleEntry){
            .name = strdup("scr_server"), .description = strdup("torcs-racer"),
            .start = start_robot, .index = slot,
        };
    return 0;
}
