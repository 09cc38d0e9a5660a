/* The process's surroundings. Settings arrive as RACER_* environment variables from process.py. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "module.h"

volatile sig_atomic_t stopping;

const char *setting_text(const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "RACER_%s", name);
    return getenv(variable);
}

double setting(const char *name, double fallback)
{
    const char *value = setting_text(name);
    return value ? atof(value) : fallback;
}

double wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
