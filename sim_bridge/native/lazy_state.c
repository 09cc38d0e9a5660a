/* TORCS sets up its texture units and vertex arrays for each object, and undoes that afterwards, though the next object
 * mostly needs the same. For a small picture, those changes cost a software renderer more than the pixels. While a
 * car's camera draws, these stand-ins for OpenGL's functions pass on only what differs. The picture stays the same. */
#include <dlfcn.h>
#include <string.h>

#include "module.h"
#include "opengl.h"

#define UNITS 4 /* the texture units that TORCS uses */
#define DRAW_OBJECT "_ZN10grVtxTable19draw_geometry_arrayEv"
#define CALL_OPENGL(name, ...)                   \
    do {                                         \
        static typeof(name) *own;                \
        if (!own) own = dlsym(RTLD_NEXT, #name); \
        own(__VA_ARGS__);                        \
    } while (0)

typedef struct {
    unsigned textures[UNITS]; /* the first unit's texture is left to TORCS */
    bool is_on[UNITS], has_coordinates[UNITS], has_normals;
} State;

static State wanted, actual;
static bool for_a_camera, in_an_object;
static bool arrays_are_held;          /* an object's glPopClientAttrib is still to be passed on */
static unsigned unit, unit_of_arrays; /* as TORCS has chosen them within an object */

static void settle_textures(void)
{
    for (unsigned each = 1; each < UNITS; each++) {
        if (wanted.is_on[each] == actual.is_on[each] && wanted.textures[each] == actual.textures[each]) continue;
        CALL_OPENGL(glActiveTextureARB, GL_TEXTURE0 + each);
        CALL_OPENGL(glBindTexture, GL_TEXTURE_2D, actual.textures[each] = wanted.textures[each]);
        if ((actual.is_on[each] = wanted.is_on[each])) CALL_OPENGL(glEnable, GL_TEXTURE_2D);
        else CALL_OPENGL(glDisable, GL_TEXTURE_2D);
        CALL_OPENGL(glActiveTextureARB, GL_TEXTURE0);
    }
}

/* Switches off the last object's arrays that this one lacks. */
static void settle_arrays(void)
{
    if (actual.has_normals && !wanted.has_normals) glDisableClientState(GL_NORMAL_ARRAY);
    for (unsigned each = 1; each < UNITS; each++) {
        if (!actual.has_coordinates[each] || wanted.has_coordinates[each]) continue;
        CALL_OPENGL(glClientActiveTextureARB, GL_TEXTURE0 + each);
        glDisableClientState(GL_TEXTURE_COORD_ARRAY);
        CALL_OPENGL(glClientActiveTextureARB, GL_TEXTURE0);
    }
    actual = wanted;
}

/* Before anything else is drawn, OpenGL gets the state that TORCS believes it to have. */
static void hand_back(void)
{
    settle_textures();
    if (arrays_are_held) CALL_OPENGL(glPopClientAttrib);
    arrays_are_held = false;
    wanted = actual = (State){0};
}

static bool is_for_a_further_unit(unsigned target) { return in_an_object && unit && target == GL_TEXTURE_2D; }

void glActiveTextureARB(unsigned chosen)
{
    if (in_an_object) unit = (chosen - GL_TEXTURE0) % UNITS;
    else {
        hand_back();
        CALL_OPENGL(glActiveTextureARB, chosen);
    }
}

void glEnable(unsigned feature)
{
    if (is_for_a_further_unit(feature)) wanted.is_on[unit] = true;
    else CALL_OPENGL(glEnable, feature);
}

void glDisable(unsigned feature)
{
    if (is_for_a_further_unit(feature)) wanted.is_on[unit] = false;
    else CALL_OPENGL(glDisable, feature);
}

void glBindTexture(unsigned target, unsigned texture)
{
    if (is_for_a_further_unit(target)) wanted.textures[unit] = texture;
    else CALL_OPENGL(glBindTexture, target, texture);
}

void glClientActiveTextureARB(unsigned chosen)
{
    unit_of_arrays = (chosen - GL_TEXTURE0) % UNITS;
    CALL_OPENGL(glClientActiveTextureARB, chosen);
}

void glEnableClientState(unsigned array)
{
    if (!in_an_object) hand_back();
    else if (array == GL_NORMAL_ARRAY) wanted.has_normals = actual.has_normals = true;
    else if (array == GL_TEXTURE_COORD_ARRAY) wanted.has_coordinates[unit_of_arrays] = actual.has_coordinates[unit_of_arrays] = true;
    CALL_OPENGL(glEnableClientState, array);
}

void glPushClientAttrib(unsigned parts)
{
    if (!in_an_object) hand_back();
    if (!arrays_are_held) CALL_OPENGL(glPushClientAttrib, parts);
    arrays_are_held = in_an_object;
}

void glPopClientAttrib(void)
{
    if (!in_an_object) CALL_OPENGL(glPopClientAttrib);
}

void glBegin(unsigned mode)
{
    hand_back();
    CALL_OPENGL(glBegin, mode);
}

void glDrawElements(unsigned mode, int count, unsigned type, const void *indices)
{
    if (in_an_object) {
        settle_textures();
        settle_arrays();
    }
    CALL_OPENGL(glDrawElements, mode, count, type, indices);
}

EXPORTED void draw_object(void *object) LINKED(DRAW_OBJECT);

void draw_object(void *object)
{
    static void (*own)(void *);
    if (!own) own = symbol_beside(engine->draw, DRAW_OBJECT);
    in_an_object = for_a_camera;
    wanted.has_normals = false;
    memset(wanted.has_coordinates, 0, sizeof wanted.has_coordinates);
    own(object);
    in_an_object = false;
}

void draw_lazily(void (*draw)(void))
{
    for_a_camera = true;
    draw();
    for_a_camera = false;
    hand_back();
}
