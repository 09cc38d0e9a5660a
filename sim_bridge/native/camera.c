/* The cars' own cameras. Each draws TORCS's scene into a small picture off screen, whatever the window shows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "module.h"
#include "opengl.h"

#define NEAREST 0.3f           /* metres, as in TORCS's own view from the bonnet */
#define BACKGROUND_REACH 2000.f /* metres to the sky and the hills */
#define SIGHT_LINE 30.f        /* metres to the point that a camera looks at */
#define INSET_SHARE 0.25f      /* of the window's height */
#define INSET_BORDER 2         /* pixels */

/* torcs/view.py writes these, in this order. */
typedef struct {
    int size, channels;
    float height, pitch, angle, range;
} Lens;

static Lens lenses[MOST_CARS]; /* a car without a camera has the size 0 */
static unsigned frame_buffer;
static int window_height;
static unsigned char colours[LARGEST_PICTURE * LARGEST_PICTURE * 3];
static SceneScreen square;
static Graphics graphics;

static void make_frame_buffer(void)
{
    const unsigned formats[] = {GL_RGB8, GL_DEPTH_COMPONENT24}, roles[] = {GL_COLOR_ATTACHMENT0, GL_DEPTH_ATTACHMENT};
    int size = 0;
    for (int car = 0; car < MOST_CARS; car++) size = lenses[car].size > size ? lenses[car].size : size;
    glGenFramebuffers(1, &frame_buffer);
    glBindFramebuffer(GL_FRAMEBUFFER, frame_buffer);
    for (unsigned part = 0, storage; part < 2; part++) {
        glGenRenderbuffers(1, &storage);
        glBindRenderbuffer(GL_RENDERBUFFER, storage);
        glRenderbufferStorage(GL_RENDERBUFFER, formats[part], size, size);
        glFramebufferRenderbuffer(GL_FRAMEBUFFER, roles[part], GL_RENDERBUFFER, storage);
    }
    if (glCheckFramebufferStatus(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE) fail("camera");
    glBindFramebuffer(GL_FRAMEBUFFER, 0);
}

/* Call it for each race that has a window. */
void mount_cameras(void)
{
    const char *list = setting_text("CAMERAS"); /* for each: the car, and then its Lens */
    if (!list || !*list) return;
    Lens own;
    for (int car, used; sscanf(list, "%d %d %d %f %f %f %f%n", &car, &own.size, &own.channels, &own.height, &own.pitch,
                               &own.angle, &own.range, &used) == 7; list += used)
        lenses[car] = own;
#define FIND(member, parameters, symbol) graphics.member = symbol_beside(engine->draw, symbol);
    GRAPHICS_FUNCTIONS(FIND)
    graphics.coarseness = symbol_beside(engine->draw, "grLodFactorValue");
    if (frame_buffer) return;
    window_height = (int)setting("HEIGHT", 0);
    make_frame_buffer();
    graphics.make_screen(&square, 0);
    graphics.size_screen(&square, 0, 0, 1, 1);
}

size_t picture_bytes(int car) { return (size_t)(lenses[car].size * lenses[car].size * lenses[car].channels); }

/* With cameras no model is ever bent. All copies of a race share them, and a film must not change what a car sees. */
void forget_dents(void)
{
    for (int car = 0; frame_buffer && car < engine->situation->cars; car++) engine->cars[car].new_dents = 0;
}

/* From the car's own axes, which point forwards, to the left and up. */
static Vector in_the_world(const Car *car, float ahead, float left, float up, bool is_a_place)
{
    const float *matrix = car->matrix;
    float turned[3];
    for (int axis = 0; axis < 3; axis++)
        turned[axis] = ahead * matrix[axis] + left * matrix[4 + axis] + up * matrix[8 + axis] + (is_a_place ? matrix[12 + axis] : 0);
    return (Vector){turned[0], turned[1], turned[2]};
}

static void aim(SceneCamera *camera, const Car *car, const Lens *lens, float range)
{
    Vector mount = {car->bonnet.x, car->bonnet.y, car->bonnet.z + lens->height};
    float pitch = lens->pitch * (float)M_PI / 180;
    graphics.make_camera(camera, &square, 0, 0, 0, 0, 0, lens->angle, lens->angle, lens->angle, NEAREST, range, range, range);
    camera->eye = in_the_world(car, mount.x, mount.y, mount.z, true);
    camera->target = in_the_world(car, mount.x + SIGHT_LINE * cosf(pitch), mount.y, mount.z - SIGHT_LINE * sinf(pitch), true);
    camera->up = in_the_world(car, 0, 0, 1, false);
}

static void draw_background(SceneCamera *camera, const Car *car, const Lens *lens)
{
    SceneCamera distant;
    aim(&distant, car, lens, BACKGROUND_REACH);
    const unsigned unwanted[] = {GL_COLOR_MATERIAL, GL_LIGHTING, GL_DEPTH_TEST, GL_FOG, GL_BLEND, GL_ALPHA_TEST, GL_CULL_FACE};
    for (size_t index = 0; index < sizeof unwanted / sizeof *unwanted; index++) glDisable(unwanted[index]);
    glDepthFunc(GL_LEQUAL);
    glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
    graphics.draw_background(camera, &distant);
    glClear(GL_DEPTH_BUFFER_BIT);
}

static void place_models(SceneCamera *camera, Car *own, const Lens *lens)
{
    float usual = *graphics.coarseness;
    *graphics.coarseness = (float)window_height / (float)lens->size; /* TORCS chooses a model by the window's size */
    forget_dents();
    for (Car *car = engine->cars; car < engine->cars + engine->situation->cars; car++)
        graphics.place_model(car, own, false, true, engine->situation->time, camera);
    *graphics.coarseness = usual;
}

/* Into `colours`: RGB, from the bottom row up. */
static void draw_through(Car *car)
{
    const Lens *lens = &lenses[car->index];
    SceneCamera camera;
    aim(&camera, car, lens, lens->range);
    glBindFramebuffer(GL_FRAMEBUFFER, frame_buffer);
    glViewport(0, 0, lens->size, lens->size);
    draw_background(&camera, car, lens);
    graphics.project(&camera);
    graphics.look(&camera);
    place_models(&camera, car, lens);
    glFogf(GL_FOG_START, lens->range / 2);
    glFogf(GL_FOG_END, lens->range);
    glEnable(GL_FOG);
    glEnable(GL_DEPTH_TEST);
    glTexEnvi(GL_TEXTURE_ENV, GL_TEXTURE_ENV_MODE, GL_MODULATE);
    glBlendFunc(GL_SRC_ALPHA, GL_ONE_MINUS_SRC_ALPHA);
    char dice[8], *usual_dice = initstate(1, dice, sizeof dice); /* TORCS turns the glare of each lamp at random */
    draw_lazily(graphics.draw_scene);
    setstate(usual_dice);
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glReadPixels(0, 0, lens->size, lens->size, GL_RGB, GL_UNSIGNED_BYTE, colours);
    glBindFramebuffer(GL_FRAMEBUFFER, 0);
}

static unsigned char grey_of(const unsigned char *colour)
{
    return (unsigned char)((299 * colour[0] + 587 * colour[1] + 114 * colour[2] + 500) / 1000); /* ITU-R 601 */
}

/* What this car of the engine sees, from the top row down. */
void take_picture(int car, unsigned char *picture)
{
    const Lens *lens = &lenses[car];
    draw_through(&engine->cars[car]);
    for (int row = lens->size - 1; row >= 0; row--)
        for (const unsigned char *colour = colours + 3 * row * lens->size, *end = colour + 3 * lens->size; colour < end; colour += 3)
            for (int channel = 0; channel < lens->channels; channel++) *picture++ = lens->channels == 1 ? grey_of(colour) : colour[channel];
}

/* Shows the car's picture at the bottom of the window, in the middle. Call it once the window is drawn. */
void draw_inset(int car, const unsigned char *picture, int window_width)
{
    const Lens *lens = &lenses[car];
    int side = (int)(INSET_SHARE * (float)window_height), left = (window_width - side) / 2, bottom = side / 10;
    float zoom = (float)side / (float)lens->size;
    glPushAttrib(GL_ALL_ATTRIB_BITS);
    glEnable(GL_SCISSOR_TEST);
    glScissor(left - INSET_BORDER, bottom - INSET_BORDER, side + 2 * INSET_BORDER, side + 2 * INSET_BORDER);
    glClearColor(1, 1, 1, 1);
    glClear(GL_COLOR_BUFFER_BIT);
    glDisable(GL_BLEND);
    glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
    glWindowPos2i(left, bottom + side);
    glPixelZoom(zoom, -zoom);
    glDrawPixels(lens->size, lens->size, lens->channels == 1 ? GL_LUMINANCE : GL_RGB, GL_UNSIGNED_BYTE, picture);
    glPopAttrib();
}
