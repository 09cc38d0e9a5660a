/* For a small picture, a software renderer spends longer on each call and each change of state than on the pixels.
 * These stand-ins for OpenGL's functions give it fewer of both while a car's camera draws. The picture stays the same. */
#include <dlfcn.h>
#include <string.h>

#include "module.h"
#include "opengl.h"

#define MOST_CORNERS (3 * 4096)
#define TEXTURE_UNITS 4 /* that TORCS uses */
#define CALL_OPENGL(name, ...)                     \
    do {                                           \
        static typeof(name) *own;                  \
        if (!own) own = dlsym(RTLD_NEXT, #name);   \
        own(__VA_ARGS__);                          \
    } while (0)

static bool batching;
static unsigned short corners[MOST_CORNERS];
static int corner_count;
static unsigned active_unit;
static struct { unsigned texture; bool is_due_off; } units[TEXTURE_UNITS];

/* TORCS switches the further texture units off after each object, and mostly on again with the same textures. */

static bool is_on_a_further_unit(unsigned target)
{
    return batching && target == GL_TEXTURE_2D && active_unit > 0 && active_unit < TEXTURE_UNITS;
}

static void switch_off_due_units(void)
{
    for (unsigned unit = 1; unit < TEXTURE_UNITS; unit++) {
        if (!units[unit].is_due_off) continue;
        units[unit].is_due_off = false;
        CALL_OPENGL(glActiveTextureARB, GL_TEXTURE0 + unit);
        CALL_OPENGL(glDisable, GL_TEXTURE_2D);
        CALL_OPENGL(glActiveTextureARB, GL_TEXTURE0 + active_unit);
    }
}

void glActiveTextureARB(unsigned unit)
{
    active_unit = unit - GL_TEXTURE0;
    CALL_OPENGL(glActiveTextureARB, unit);
}

void glEnable(unsigned feature)
{
    if (is_on_a_further_unit(feature)) units[active_unit].is_due_off = false;
    CALL_OPENGL(glEnable, feature);
}

void glDisable(unsigned feature)
{
    if (is_on_a_further_unit(feature)) units[active_unit].is_due_off = true;
    else CALL_OPENGL(glDisable, feature);
}

void glBindTexture(unsigned target, unsigned texture)
{
    if (is_on_a_further_unit(target)) {
        if (texture && units[active_unit].texture == texture) return;
        units[active_unit].texture = texture;
    }
    CALL_OPENGL(glBindTexture, target, texture);
}

void glBegin(unsigned mode)
{
    switch_off_due_units();
    CALL_OPENGL(glBegin, mode);
}

void glDrawArrays(unsigned mode, int first, int count)
{
    switch_off_due_units();
    CALL_OPENGL(glDrawArrays, mode, first, count);
}

/* TORCS draws an object as many short strips of triangles, and then calls glPopClientAttrib. */

static void draw_gathered_triangles(void)
{
    if (corner_count) CALL_OPENGL(glDrawElements, GL_TRIANGLES, corner_count, GL_UNSIGNED_SHORT, corners);
    corner_count = 0;
}

void glDrawElements(unsigned mode, int count, unsigned type, const void *indices)
{
    switch_off_due_units();
    if (!batching || mode != GL_TRIANGLE_STRIP || type != GL_UNSIGNED_SHORT) {
        draw_gathered_triangles();
        CALL_OPENGL(glDrawElements, mode, count, type, indices);
        return;
    }
    const unsigned short *strip = indices;
    for (int first = 0; first + 2 < count; first++) {
        if (corner_count == MOST_CORNERS) draw_gathered_triangles();
        int odd = first % 2; /* every second triangle of a strip is wound the other way */
        corners[corner_count++] = strip[first + odd];
        corners[corner_count++] = strip[first + 1 - odd];
        corners[corner_count++] = strip[first + 2];
    }
}

void glPopClientAttrib(void)
{
    draw_gathered_triangles();
    CALL_OPENGL(glPopClientAttrib);
}

void draw_in_batches(void (*draw)(void))
{
    memset(units, 0, sizeof units);
    batching = true;
    draw();
    batching = false;
    switch_off_due_units();
}
