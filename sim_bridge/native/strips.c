/* TORCS draws each object as many short strips of triangles, and a software renderer spends longer on each call than on
 * its pixels. For the cars' cameras, these stand-ins for two OpenGL functions draw all of an object's strips at once. */
#include <dlfcn.h>

#include "module.h"
#include "opengl.h"

#define MOST_CORNERS (3 * 4096)

bool merging_strips;
static unsigned short corners[MOST_CORNERS];
static int corner_count;

static void draw_elements(unsigned mode, int count, unsigned type, const void *indices)
{
    static void (*opengl_own)(unsigned, int, unsigned, const void *);
    if (!opengl_own) opengl_own = dlsym(RTLD_NEXT, "glDrawElements");
    opengl_own(mode, count, type, indices);
}

static void draw_merged(void)
{
    if (corner_count) draw_elements(GL_TRIANGLES, corner_count, GL_UNSIGNED_SHORT, corners);
    corner_count = 0;
}

EXPORTED void glDrawElements(unsigned mode, int count, unsigned type, const void *indices)
{
    if (!merging_strips || mode != GL_TRIANGLE_STRIP || type != GL_UNSIGNED_SHORT) {
        draw_merged();
        draw_elements(mode, count, type, indices);
        return;
    }
    const unsigned short *strip = indices;
    for (int first = 0; first + 2 < count; first++) {
        if (corner_count == MOST_CORNERS) draw_merged();
        int odd = first % 2; /* every second triangle of a strip is wound the other way */
        corners[corner_count++] = strip[first + odd];
        corners[corner_count++] = strip[first + 1 - odd];
        corners[corner_count++] = strip[first + 2];
    }
}

/* It follows an object's last strip. */
EXPORTED void glPopClientAttrib(void)
{
    static void (*opengl_own)(void);
    if (!opengl_own) opengl_own = dlsym(RTLD_NEXT, "glPopClientAttrib");
    draw_merged();
    opengl_own();
}
