/* The parts of OpenGL, GLUT and Xlib that the module uses. TORCS has loaded these libraries already, and declaring
 * their functions spares users the headers. */
#pragma once

enum {
    GL_TEXTURE_2D = 0x0DE1, GL_NORMAL_ARRAY = 0x8075, GL_TEXTURE_COORD_ARRAY = 0x8078, GL_TEXTURE0 = 0x84C0,
    GL_DEPTH_BUFFER_BIT = 0x0100, GL_LEQUAL = 0x0203, GL_SRC_ALPHA = 0x0302, GL_ONE_MINUS_SRC_ALPHA = 0x0303,
    GL_BACK = 0x0405, GL_CULL_FACE = 0x0B44, GL_LIGHTING = 0x0B50, GL_COLOR_MATERIAL = 0x0B57, GL_FOG = 0x0B60,
    GL_FOG_START = 0x0B63, GL_FOG_END = 0x0B64, GL_DEPTH_TEST = 0x0B71, GL_ALPHA_TEST = 0x0BC0, GL_BLEND = 0x0BE2,
    GL_SCISSOR_TEST = 0x0C11, GL_UNPACK_ALIGNMENT = 0x0CF5, GL_PACK_ALIGNMENT = 0x0D05, GL_UNSIGNED_BYTE = 0x1401,
    GL_RGB = 0x1907, GL_LUMINANCE = 0x1909, GL_MODULATE = 0x2100, GL_TEXTURE_ENV_MODE = 0x2200, GL_TEXTURE_ENV = 0x2300,
    GL_COLOR_BUFFER_BIT = 0x4000, GL_RGB8 = 0x8051, GL_DEPTH_COMPONENT24 = 0x81A6, GL_FRAMEBUFFER_COMPLETE = 0x8CD5,
    GL_COLOR_ATTACHMENT0 = 0x8CE0, GL_DEPTH_ATTACHMENT = 0x8D00, GL_FRAMEBUFFER = 0x8D40, GL_RENDERBUFFER = 0x8D41,
    GL_ALL_ATTRIB_BITS = 0xFFFFF,
};

/* lazy_state.c stands in for these. */
EXPORTED void glEnable(unsigned), glDisable(unsigned), glActiveTextureARB(unsigned), glBindTexture(unsigned, unsigned);
EXPORTED void glBegin(unsigned), glDrawElements(unsigned, int, unsigned, const void *);
EXPORTED void glClientActiveTextureARB(unsigned), glEnableClientState(unsigned), glPushClientAttrib(unsigned), glPopClientAttrib(void);

void glDisableClientState(unsigned), glPushAttrib(unsigned), glPopAttrib(void);
void glClear(unsigned), glClearColor(float, float, float, float), glViewport(int, int, int, int), glScissor(int, int, int, int);
void glDepthFunc(unsigned), glBlendFunc(unsigned, unsigned), glFogf(unsigned, float), glTexEnvi(unsigned, unsigned, int);
void glPixelStorei(unsigned, int), glPixelZoom(float, float), glWindowPos2i(int, int), glReadBuffer(unsigned);
void glReadPixels(int, int, int, int, unsigned, unsigned, void *), glDrawPixels(int, int, unsigned, unsigned, const void *);
void glGenFramebuffers(int, unsigned *), glBindFramebuffer(unsigned, unsigned);
void glGenRenderbuffers(int, unsigned *), glBindRenderbuffer(unsigned, unsigned);
void glRenderbufferStorage(unsigned, unsigned, int, int), glFramebufferRenderbuffer(unsigned, unsigned, unsigned, unsigned);
unsigned glCheckFramebufferStatus(unsigned);

enum { GLUT_ACTION_ON_WINDOW_CLOSE = 0x01F9, GLUT_ACTION_CONTINUE_EXECUTION = 2 };

void glutMainLoopEvent(void), glutSetOption(unsigned, int);
void glutDisplayFunc(void (*)(void)), glutCloseFunc(void (*)(void)), glutKeyboardFunc(void (*)(unsigned char, int, int));
void glutKeyboardUpFunc(void (*)(unsigned char, int, int));

void *XSetErrorHandler(int (*)(void *, void *)), *XSetIOErrorHandler(int (*)(void *));
