/* The parser for client datagrams. It knows nothing of TORCS, so it can be fuzzed alone. */
#pragma once
#include <stddef.h>

#define RAYS 19
#define LONGEST_REQUEST 1000
#define NO_FOCUS 360

typedef enum { GARBLED, INIT, CONTROLS, FRAME, PICTURE } RequestKind;

typedef struct {
    float accel, brake, steer, clutch;
    int gear, focus, meta;
    float angles[RAYS];
} Request;

RequestKind parse_request(const char *datagram, size_t size, Request *request);
