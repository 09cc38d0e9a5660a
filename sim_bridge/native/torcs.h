/* Everything this module assumes about TORCS 1.3.7 on 64-bit Linux: the byte offsets of the
 * fields it uses and the linker names of the functions it calls. Distributions ship no headers.
 * layout.c checks these against the running program before any field is trusted. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define AT(offset, type, name) struct { char before_##name[offset]; __typeof__(type) name; }
#define SIZED(bytes) char whole[bytes]
#define LINKED(symbol) __asm__(symbol)
#define EXPORTED __attribute__((visibility("default")))

#define PHYSICS_STEP 0.002
#define ROBOT_PERIOD 0.02
#define WHEELS 4 /* front right, front left, rear right, rear left */

enum { RIGHT_TURN = 1, LEFT_TURN = 2, STRAIGHT = 3 };
enum { RIGHT_SIDE, LEFT_SIDE };
enum { STYLE_KERB = 1, STYLE_WALL = 2 };
enum { PITS_BESIDE_THE_ROAD = 1 };
enum { HUMAN_DRIVER = 1, ROBOT_DRIVER = 2 };
/* The lowest bit of a car's state is a pit stop, after which it races on. */
enum { CAR_REMOVED = 0xfe, CAR_FINISHED = 0x100, CAR_BROKEN = 0x200, CAR_OUT_OF_FUEL = 0x400, CAR_ELIMINATED = 0x800 };
enum { TOUCHES_BARRIER = 0x02, TOUCHES_BODY = 0x04 }; /* a body is a car or a pit wall */
enum { RACE_ENDED = 0x04, RACE_COUNTDOWN = 0x10 };
enum { DISPLAY_WINDOW = 0, DISPLAY_CONSOLE = 4 };
enum { ENGINE_QUIT = 0x40000000 };

typedef struct { float x, y, z; } Vector;
typedef struct { float x, y, z, roll, pitch, yaw; } Pose;
typedef struct { Pose position, velocity, acceleration; } Motion;
typedef struct { float steer, accel, brake, clutch; int gear; } Pedals;
typedef union { AT(16, float, friction); AT(28, float, roughness); } Surface;

typedef union Segment {
    AT(8, int, id);
    AT(12, int, shape);
    AT(20, int, style);
    AT(24, float, length);
    AT(28, float, width);
    AT(40, float, from_start);
    AT(44, float, radius);
    AT(48, float, right_radius);
    AT(52, float, left_radius);
    AT(56, float, arc);
    AT(176, float, height); /* of a kerb */
    AT(200, Surface *, surface);
    AT(232, union Segment *, next);
    AT(240, union Segment *, previous);
    AT(248, union Segment *[2], side);
} Segment;

typedef struct {
    Segment *segment;
    int kind;
    float along; /* metres on a straight, radians in a turn */
    float to_right, to_middle, to_left;
} TrackPlace;

typedef union {
    AT(48, int, segments);
    AT(56, float, length);
    AT(64, int, pit_kind);
    AT(76, int, pit_side); /* RIGHT_TURN or LEFT_TURN */
    AT(96, Segment *, pit_entry);
    AT(120, Segment *, pit_exit);
    AT(144, Segment *, last_segment);
} Track;

typedef union { SIZED(20); AT(16, float, radius); } WheelShape;
typedef union { SIZED(88); AT(24, float, spin); } WheelView;

typedef struct {
    void (*new_track)(int, Track *, void *, void **, void *);
    void (*new_race)(int, void *, void *);
    void (*end_race)(int, void *, void *);
    void (*drive)(int, void *, void *);
    int (*pit)(int, void *, void *);
    void (*shutdown)(int);
    int index;
} Robot;

/* The race engine's view of a car. */
typedef union {
    SIZED(2672);
    int index;
    AT(68, char[32], model);
    AT(140, int, driver_kind);
    AT(160, Vector, size);
    AT(184, Vector, bonnet); /* where TORCS's own cameras sit */
    AT(200, float, steer_lock);
    AT(216, WheelShape[WHEELS], wheel_shape);
    AT(328, Motion, local);
    AT(400, Motion, global);
    AT(476, float[16], matrix);
    AT(544, TrackPlace, place);
    AT(576, int, state);
    AT(688, bool, lap_valid);
    AT(704, double, lap_time);
    AT(712, double, last_lap_time);
    AT(720, double, finished_laps_time);
    AT(728, float, top_speed);
    AT(736, int, lap); /* 0 on the grid, 1 after the first crossing */
    AT(744, int, laps_left);
    AT(748, int, position);
    AT(788, float, from_start);
    AT(832, float, penalty);
    AT(848, void *, parameters);
    AT(856, int, slot);
    AT(860, char[32], module);
    AT(896, WheelView[WHEELS], wheel);
    AT(1344, int, gear);
    AT(1348, float, fuel);
    AT(1352, float, revs); /* rad/s, like the two below */
    AT(1356, float, rev_limit);
    AT(1364, float, peak_torque_revs);
    AT(1372, float, peak_torque);
    AT(1380, float[10], ratio); /* reverse, neutral, first, ... */
    AT(1420, int, gears_and_neutral);
    AT(1464, int, contacts);
    AT(1496, int, damage);
    AT(1504, int, new_dents); /* which the next picture bends into the model */
    AT(1536, Pedals, pedals);
    AT(2656, Robot *, robot);
} Car;

typedef union {
    SIZED(384);
    AT(156, float, spin);
    AT(160, float, previous_spin);
    AT(340, float, driven_spin);
    AT(356, float, reported_spin);
} Wheel;

/* The physics engine's view of a car. */
typedef union {
    SIZED(3472);
    AT(16, Car *, car);
    AT(392, Wheel[WHEELS], wheel);
    AT(2612, float, engine_inertia);
    AT(2696, float, fuel);
    AT(2700, Motion, local);
    AT(2772, Motion, global);
    AT(2944, TrackPlace, place);
    AT(2980, float, yaw_cosine);
    AT(2984, float, yaw_sine);
    AT(3384, int, in_contact);
    AT(3388, int, damage);
} Body;

typedef union {
    SIZED(64);
    int cars;
    AT(8, int, state);
    AT(16, int, damage_limit);
    AT(40, double, time);
    AT(56, Car **, by_position);
} Situation;

typedef union {
    SIZED(80);
    TrackPlace previous_place;
    AT(32, float, lap_start);
} Timing;

typedef union {
    Car *cars;
    AT(8, Situation *, situation);
    AT(16, Track *, track);
    AT(24, void *, race_file);
    AT(168, int (*)(Situation *), draw);
    AT(224, void (*)(Situation *, double, int), simulate);
    AT(256, char *, results_folder);
    AT(264, const char *, title);
    AT(280, Timing *, timing);
    AT(288, double, wall_time);
    AT(296, double, robots_called_at);
    AT(304, double, time_scale);
    AT(316, int, display);
} Engine;

typedef struct {
    char *name, *description;
    int (*start)(int, void *);
    unsigned interface;
    int index, priority, magic;
} ModuleEntry;

typedef union { SIZED(512); void *aligned; } SceneScreen;
typedef union { SIZED(256); void *aligned; AT(56, Vector, eye); AT(68, Vector, target); AT(80, Vector, up); } SceneCamera;

/* Those of the graphics module, which TORCS loads only for a race with a window. */
#define GRAPHICS_FUNCTIONS(EACH)                                                                                      \
    EACH(make_screen, (SceneScreen *, int), "_ZN9cGrScreenC1Ei")                                                      \
    EACH(size_screen, (SceneScreen *, int x, int y, int width, int height), "_ZN9cGrScreen8activateEiiii")            \
    EACH(make_camera, (SceneCamera *, SceneScreen *, int, int, int, int, int, float angle, float, float, float near,  \
                       float far, float, float), "_ZN14cGrPerspCameraC1EP9cGrScreeniiiiifffffff")                     \
    EACH(project, (SceneCamera *), "_ZN14cGrPerspCamera13setProjectionEv")                                            \
    EACH(look, (SceneCamera *), "_ZN14cGrPerspCamera12setModelViewEv")                                                \
    EACH(draw_background, (SceneCamera *, SceneCamera *spare), "_Z16grDrawBackgroundP9cGrCameraP16cGrBackgroundCam")  \
    EACH(place_model, (Car *, Car *own, int shows_own, int shows_driver, double time, SceneCamera *),                 \
         "_Z9grDrawCarP6CarEltS0_iidP14cGrPerspCamera")                                                               \
    EACH(draw_scene, (void), "_Z11grDrawScenev")
#define AS_MEMBER(member, parameters, symbol) void (*member) parameters;
typedef struct {
    GRAPHICS_FUNCTIONS(AS_MEMBER)
    float *coarseness; /* of the cars' models */
} Graphics;

extern Engine *engine LINKED("ReInfo");
void engine_create(void) LINKED("_Z6ReInitv");
void engine_open_results(void) LINKED("_Z13ReInitResultsv");
int engine_load_track(void) LINKED("_Z15ReRaceEventInitv");
int engine_read_rules(void) LINKED("_Z9RePreRacev");
int engine_fill_grid(void) LINKED("_Z11ReRaceStartv");
int engine_update(void) LINKED("_Z8ReUpdatev");
void engine_clear_race(void) LINKED("_Z13ReRaceCleanupv");

const char *profile_folder(void) LINKED("_Z11GetLocalDirv");
void *parameters_read(const char *, int) LINKED("_Z14GfParmReadFilePKci");
const char *parameters_text(void *, const char *, const char *, const char *)
    LINKED("_Z12GfParmGetStrPvPKcS1_S1_");

float track_heading(TrackPlace *) LINKED("_Z19RtTrackSideTgAngleLP10tTrkLocPos");
float track_height(TrackPlace *) LINKED("_Z14RtTrackHeightLP10tTrkLocPos");
float track_height_at(Segment *, float, float) LINKED("_Z14RtTrackHeightGP8trackSegff");
float track_width(Segment *, float) LINKED("_Z15RtTrackGetWidthP8trackSegf");
void track_to_world(TrackPlace *, float *, float *, int)
    LINKED("_Z19RtTrackLocal2GlobalP10tTrkLocPosPfS1_i");

void screen_open(int, char **) LINKED("_Z9GfScrInitiPPc");
void scene_graph_start(void) LINKED("_Z7ssgInitv");
void menus_start(void) LINKED("_Z12GfInitClientv");
void menus_draw(void) LINKED("_Z11GfuiDisplayv");
void write_text(const char *, float colour[4], int font, int x, int y, int alignment) LINKED("_Z15GfuiPrintStringPKcPfiiii");
