// For LD_PRELOAD, in tests on a machine with no camera: makes an ordinary file list modes as a V4L2 device does.
//
// Each line of the file is a mode, such as `YUYV 640x480@30`; a format's lines stand together. Any other V4L2 request
// on such a file aborts the program, since looking at a camera must not change it.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_MODES = 32, MAX_ARGUMENTS = 6 };

typedef struct {
    __u32 format, width, height, fps;
} Mode;

static int read_modes(int file, Mode *modes) {
    char text[1024] = "";
    int count = 0;
    pread(file, text, sizeof text - 1, 0);
    for (char *rest = text, *line; count < MAX_MODES && (line = strsep(&rest, "\n")) && *line; count++) {
        memcpy(&modes[count].format, line, 4);
        sscanf(line + 4, "%ux%u@%u", &modes[count].width, &modes[count].height, &modes[count].fps);
    }
    return count;
}

static int answer(int file, unsigned request, void *argument) {
    struct v4l2_fmtdesc *format = argument;
    struct v4l2_frmsizeenum *size = argument;
    struct v4l2_frmivalenum *rate = argument;
    Mode modes[MAX_MODES];
    int count = read_modes(file, modes);
    __u32 seen = 0;
    for (Mode *mode = modes; mode < modes + count; mode++) {
        if (request == VIDIOC_ENUM_FMT) {
            int is_new = mode == modes || mode[-1].format != mode->format;
            if (is_new && seen++ == format->index) {
                format->pixelformat = mode->format;
                return 0;
            }
        } else if (request == VIDIOC_ENUM_FRAMESIZES) {
            if (mode->format == size->pixel_format && seen++ == size->index) {
                size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
                size->discrete = (struct v4l2_frmsize_discrete){mode->width, mode->height};
                return 0;
            }
        } else if (request == VIDIOC_ENUM_FRAMEINTERVALS) {
            int has_size = mode->width == rate->width && mode->height == rate->height;
            if (mode->format == rate->pixel_format && has_size && seen++ == rate->index) {
                rate->type = V4L2_FRMIVAL_TYPE_DISCRETE;
                rate->discrete = (struct v4l2_fract){1, mode->fps};
                return 0;
            }
        } else {
            abort();
        }
    }
    errno = EINVAL;
    return -1;
}

// The v4l crate makes its requests through `syscall`, and not through `ioctl`.
long syscall(long number, ...) {
    long values[MAX_ARGUMENTS];
    va_list arguments;
    va_start(arguments, number);
    for (int index = 0; index < MAX_ARGUMENTS; index++) {
        values[index] = va_arg(arguments, long);
    }
    va_end(arguments);

    struct stat status;
    int is_v4l2 = number == SYS_ioctl && _IOC_TYPE(values[1]) == 'V';
    if (is_v4l2 && fstat(values[0], &status) == 0 && S_ISREG(status.st_mode)) {
        return answer(values[0], values[1], (void *)values[2]);
    }
    static long (*_Atomic real)(long, ...);
    if (!real) {
        real = dlsym(RTLD_NEXT, "syscall");
    }
    return real(number, values[0], values[1], values[2], values[3], values[4], values[5]);
}
