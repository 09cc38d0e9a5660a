/* TORCS's 3D window: opening it without menus, pacing the race to the wall clock, reading frames. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "module.h"

/* TORCS has loaded these already; declaring them spares users the OpenGL headers. */
void glutMainLoopEvent(void), glutDisplayFunc(void (*)(void));
void glutCloseFunc(void (*)(void)), glutKeyboardFunc(void (*)(unsigned char, int, int));
void glutSetOption(unsigned, int), glPixelStorei(unsigned, int), glReadBuffer(unsigned);
void glReadPixels(int, int, int, int, unsigned, unsigned, void *);
void *XSetErrorHandler(int (*)(void *, void *)), *XSetIOErrorHandler(int (*)(void *));
enum { ON_WINDOW_CLOSE = 0x01F9, KEEP_RUNNING = 2, ESCAPE = 27 };
enum { GL_BACK = 0x0405, GL_PACK_ALIGNMENT = 0x0D05, GL_UNSIGNED_BYTE = 0x1401, GL_RGB = 0x1907 };

#define LONGEST_FRAME 0.1 /* seconds; a slow renderer drops frames, down to this rate */

typedef struct { double lap, lap_time, last_lap_time, speed; } FrameHeader;

static int width, height, frame_pipe, followed;
static bool visible;
static void (*before_exit)(void);
static double speed, frame_period, next_frame_at, started_at, drawn_at;

static void ignore_display(void) {}
static void on_close(void) { stopping = true; visible = false; }
static void on_key(unsigned char key, int x, int y) { stopping |= key == ESCAPE || key == 'q'; }

/* A window can also be destroyed, or its connection cut, without being asked. */
static int on_window_error(void *display, void *error)
{
    on_close();
    return 0;
}

static int on_connection_lost(void *display)
{
    before_exit();
    _exit(0);
}

/* `on_lost` is called if the display goes away, which ends the process. */
bool open_view(void (*on_lost)(void))
{
    before_exit = on_lost;
    width = (int)setting("WIDTH", 0);
    height = (int)setting("HEIGHT", 0);
    frame_pipe = (int)setting("FRAME_PIPE", -1);
    frame_period = setting("FRAME_PERIOD", 0);
    followed = (int)setting("FOLLOWED_CAR", 0);
    speed = setting("SPEED", 0);
    if (!width) return false;
    screen_open(1, (char *[]){"TORCS", NULL});
    scene_graph_start();
    menus_start();
    glutSetOption(ON_WINDOW_CLOSE, KEEP_RUNNING);
    glutCloseFunc(on_close);
    glutDisplayFunc(ignore_display);
    glutMainLoopEvent(); /* TORCS learns the window's size from its first event */
    return visible = true;
}

/* Takes the window back from the race screen, whose callbacks would step the race or open menus. */
void adopt_view(void)
{
    next_frame_at = 0;
    started_at = NAN;
    if (!visible) return;
    glutDisplayFunc(ignore_display);
    glutKeyboardFunc(on_key);
    XSetErrorHandler(on_window_error);
    XSetIOErrorHandler(on_connection_lost);
}

void poll_view(void)
{
    if (visible) glutMainLoopEvent();
}

static void write_all(const void *data, size_t size)
{
    for (ssize_t written; size > 0 && !stopping; data = (const char *)data + written, size -= (size_t)written)
        if ((written = write(frame_pipe, data, size)) < 0) stopping = true;
}

/* RGB, from the bottom row up. NULL without a window. */
const unsigned char *draw_frame(size_t *size)
{
    poll_view();
    if (!visible) return NULL;
    static unsigned char *pixels;
    *size = (size_t)width * (size_t)height * 3;
    if (!pixels && !(pixels = malloc(*size))) fail("memory");
    menus_draw(); /* sets the drawing state that the scene expects, and shows the last picture */
    engine->draw(engine->situation);
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glReadBuffer(GL_BACK);
    glReadPixels(0, 0, width, height, GL_RGB, GL_UNSIGNED_BYTE, pixels);
    return pixels;
}

void send_frame(void)
{
    size_t size;
    const unsigned char *pixels = draw_frame(&size);
    if (!pixels || frame_pipe < 0) return;
    const Car *car = &engine->cars[followed];
    write_all(&(FrameHeader){car->lap, car->lap_time, car->last_lap_time, car->local.velocity.x * 3.6}, sizeof(FrameHeader));
    write_all(pixels, size);
}

/* Call before every physics step. Frames follow simulated time, however slow the renderer is. */
void present(bool on_tick)
{
    double time = engine->situation->time;
    if (frame_period > 0 && time >= next_frame_at && !(engine->cars[followed].state & CAR_FINISHED)) {
        send_frame();
        next_frame_at += frame_period;
    }
    if (!on_tick || speed <= 0) return;
    double now = wall_clock();
    if (!(now - (started_at + time / speed) < 0.5)) started_at = now - time / speed; /* too late to catch up */
    double due = started_at + time / speed;
    poll_view();
    if (visible && (now <= due || now - drawn_at > LONGEST_FRAME)) {
        menus_draw();
        engine->draw(engine->situation);
        drawn_at = wall_clock();
    }
    double early = due - wall_clock();
    if (early > 0) usleep((useconds_t)(early * 1e6));
}
