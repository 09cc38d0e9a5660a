/* TORCS's 3D window: opening it without menus, pacing the race to the wall clock, reading frames. */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "module.h"
#include "opengl.h"

void camera_placement(void *context, float matrix[4][4]) LINKED("_ZN10ssgContext18getModelviewMatrixEPA4_f");
void camera_projection(void *context, float matrix[4][4]) LINKED("_ZN10ssgContext19getProjectionMatrixEPA4_f");
enum { ESCAPE = 27 };

#define LONGEST_FRAME 0.1 /* seconds; a slow renderer drops frames, down to this rate */

/* TORCS's chase camera turns by this share of its way to the car's yaw with each frame, however long a frame is. */
#define CAMERA_SHARE 0.1
#define CAMERA_LAG 0.15  /* seconds, which we give it instead */
#define CAMERA_REACH 0.3 /* radians that one frame can turn it */

#define STARTING_THROTTLE 0.5f
#define ABOVE_THE_ROOF 1.0f /* metres from a car's centre */

/* A frame is one header, a row for each car, and the pixels if it was drawn. torcs/frames.py reads them. */
typedef struct { double time, lap_time, speed, gear, accel, brake, drawn; } FrameHeader;
typedef struct { double lap, from_start, x, y, position, last_lap_time, finished, removed, picture_x, picture_y, depth; } FrameRow;

static int width, height, frame_pipe, picture_pipe, followed;
static bool visible, with_inset, chasing, flag_filmed;
static bool after_a_cut = true;
static int settling_draws, draws_after_a_cut;
static const char *parts; /* the first frame's number and the one past the last, for each part to draw; NULL for all */
static long frame_number;
static void (*before_exit)(void);
static double speed, frame_period, next_frame_at, started_at, drawn_at;

static void ignore_display(void) {}
static void on_close(void) { stopping = true; visible = false; }
static void on_key_up(unsigned char key, int x, int y) { pass_key(key, false); }

static void on_key(unsigned char key, int x, int y)
{
    stopping |= key == ESCAPE || (key == 'q' && setting("PERSON", -1) < 0);
    pass_key(key, true);
}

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
    picture_pipe = (int)setting("PICTURE_PIPE", -1);
    with_inset = setting("INSET", 0) != 0;
    frame_period = setting("FRAME_PERIOD", 0);
    followed = (int)setting("FOLLOWED_CAR", 0);
    speed = setting("SPEED", 0);
    chasing = setting("CHASING", 0) != 0;
    settling_draws = (int)setting("SETTLING_DRAWS", 0);
    draws_after_a_cut = (int)setting("DRAWS_AFTER_A_CUT", 0);
    parts = setting_text("PARTS");
    if (parts && !*parts) parts = NULL;
    if (!width) return false;
    screen_open(1, (char *[]){"TORCS", NULL});
    scene_graph_start();
    menus_start();
    glutSetOption(GLUT_ACTION_ON_WINDOW_CLOSE, GLUT_ACTION_CONTINUE_EXECUTION);
    glutCloseFunc(on_close);
    glutDisplayFunc(ignore_display);
    glutMainLoopEvent(); /* TORCS learns the window's size from its first event */
    return visible = true;
}

/* Takes the window back from the race screen, whose callbacks would step the race or open menus. */
void adopt_view(void)
{
    next_frame_at = 0;
    after_a_cut = true;
    started_at = NAN;
    if (!visible) return;
    glutDisplayFunc(ignore_display);
    glutKeyboardFunc(on_key);
    glutKeyboardUpFunc(on_key_up);
    XSetErrorHandler(on_window_error);
    XSetIOErrorHandler(on_connection_lost);
    mount_cameras();
}

void poll_view(void)
{
    if (visible) glutMainLoopEvent();
}

static void write_all(int pipe, const void *data, size_t size)
{
    for (ssize_t written; size > 0 && !stopping; data = (const char *)data + written, size -= (size_t)written)
        if ((written = write(pipe, data, size)) < 0) stopping = true;
}

/* What the car's own camera sees. It is black once the window has gone. */
const unsigned char *picture_of(int car)
{
    static unsigned char picture[LARGEST_PICTURE * LARGEST_PICTURE * 3];
    poll_view();
    if (visible) take_picture(car, picture);
    else memset(picture, 0, sizeof picture);
    return picture;
}

void send_picture(int car) { write_all(picture_pipe, picture_of(car), picture_bytes(car)); }

/* Tells the chase camera a yaw that makes it turn as far as the frame's length calls for. Nothing else that is
 * drawn reads this one. */
static void draw_chasing(void)
{
    static double camera_yaw; /* as TORCS has it */
    Car *car = &engine->cars[followed];
    float yaw = car->local.position.yaw;
    double share = after_a_cut ? 1 : 1 - exp(-frame_period / CAMERA_LAG);
    double turn = share * remainder(yaw - camera_yaw, 2 * M_PI);
    int draws = 1 + (int)(fabs(turn) / CAMERA_REACH);
    for (int draw = 0; draw < draws; draw++) {
        car->local.position.yaw = (float)(camera_yaw + turn / draws / CAMERA_SHARE);
        camera_yaw += turn / draws;
        engine->draw(engine->situation);
    }
    car->local.position.yaw = yaw;
}

static void draw_once(void) { engine->draw(engine->situation); }

/* The inset is taken first, since `find_in_picture` needs the window's camera to have been the last. */
static void draw_window(int settling, void (*draw)(void))
{
    const unsigned char *inset = with_inset && picture_bytes(followed) ? picture_of(followed) : NULL;
    forget_dents();
    menus_draw(); /* sets the drawing state that the scene expects, and shows the last picture */
    while (settling--) draw_once();
    draw();
    if (inset) draw_inset(followed, inset, width);
}

/* Shows the keys, until the person presses the throttle. */
void await_person(void)
{
    if (!seat_person()) return;
    while (visible && !stopping && pedals_of_person(-wall_clock()).accel < STARTING_THROTTLE) {
        draw_window(0, draw_once);
        write_instructions();
        usleep((useconds_t)(LONGEST_FRAME * 1e6 / 2));
        poll_view();
    }
}

/* RGB, from the bottom row up. NULL without a window. */
static const unsigned char *draw_frame(size_t *size)
{
    poll_view();
    if (!visible) return NULL;
    static unsigned char *pixels;
    *size = (size_t)width * (size_t)height * 3;
    if (!pixels && !(pixels = malloc(*size))) fail("memory");
    draw_window(after_a_cut && frame_number ? draws_after_a_cut : settling_draws, chasing ? draw_chasing : draw_once);
    after_a_cut = false;
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glReadBuffer(GL_BACK);
    glReadPixels(0, 0, width, height, GL_RGB, GL_UNSIGNED_BYTE, pixels);
    return pixels;
}

static void transform(float point[4], float matrix[4][4])
{
    const float x = point[0], y = point[1], z = point[2], w = point[3];
    for (int axis = 0; axis < 4; axis++) point[axis] = x * matrix[0][axis] + y * matrix[1][axis] + z * matrix[2][axis] + w * matrix[3][axis];
}

/* The scene graph still holds the camera of the picture that it has just drawn. */
static void find_in_picture(const Pose *pose, FrameRow *row)
{
    void *context = *(void **)dlsym(RTLD_DEFAULT, "_ssgCurrentContext");
    float point[4] = {pose->x, pose->y, pose->z + ABOVE_THE_ROOF, 1}, matrix[4][4];
    camera_placement(context, matrix);
    transform(point, matrix);
    camera_projection(context, matrix);
    transform(point, matrix);
    if (point[3] <= 0) return;
    row->picture_x = (1 + point[0] / point[3]) / 2;
    row->picture_y = (1 - point[1] / point[3]) / 2;
    row->depth = point[3];
}

static void send_figures(bool drawn)
{
    const Car *car = &engine->cars[followed];
    FrameHeader header = {engine->situation->time, car->lap_time, car->local.velocity.x * 3.6, car->gear, car->pedals.accel, car->pedals.brake, drawn};
    write_all(frame_pipe, &header, sizeof header);
    for (car = engine->cars; car < engine->cars + engine->situation->cars; car++) {
        const Pose *pose = &car->local.position;
        FrameRow row = {car->lap, car->from_start, pose->x, pose->y, car->position, car->last_lap_time,
                        (car->state & CAR_FINISHED) != 0, (car->state & CAR_REMOVED) != 0};
        if (drawn) find_in_picture(pose, &row);
        write_all(frame_pipe, &row, sizeof row);
    }
}

void send_frame(void)
{
    size_t size;
    const unsigned char *pixels = draw_frame(&size);
    if (!pixels || frame_pipe < 0) return;
    send_figures(true);
    write_all(frame_pipe, pixels, size);
}

static bool is_in_a_part(long number)
{
    if (!parts) return true;
    char *next = (char *)parts;
    for (long first, stop; first = strtol(next, &next, 10), (stop = strtol(next, &next, 10)) > 0;)
        if (first <= number && number < stop) return true;
    return false;
}

/* Outside the parts only the figures are sent, from which a film's gaps are worked out. */
static void film_frame(void)
{
    if (is_in_a_part(frame_number)) send_frame();
    else {
        send_figures(false);
        after_a_cut = true;
    }
    frame_number++;
    next_frame_at += frame_period;
}

/* Call before every physics step. Frames follow simulated time, however slow the renderer is. */
void present(bool on_tick)
{
    double time = engine->situation->time;
    bool at_flag = engine->cars[followed].state & (CAR_FINISHED | CAR_REMOVED);
    if (frame_period > 0 && !flag_filmed && (time >= next_frame_at || at_flag)) {
        flag_filmed = at_flag;
        film_frame();
    }
    if (!on_tick || speed <= 0) return;
    double now = wall_clock();
    if (!(now - (started_at + time / speed) < 0.5)) started_at = now - time / speed; /* too late to catch up */
    double due = started_at + time / speed;
    poll_view();
    if (visible && (now <= due || now - drawn_at > LONGEST_FRAME)) {
        draw_window(0, draw_once);
        drawn_at = wall_clock();
    }
    double early = due - wall_clock();
    if (early > 0) usleep((useconds_t)(early * 1e6));
}
