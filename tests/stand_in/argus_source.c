// A stand-in for NVIDIA's nvarguscamerasrc, for tests only. It keeps the habits that matter to pitviper:
//
// - It connects to Argus when it is loaded, and never again. Without a living connection its stream just ends.
// - It prints on standard output.
// - It takes the narrowest sensor mode that covers the size, 1920x1080 unless told otherwise, and rounds the rate down.
// - Its frames are BT.601, and its caps do not say so. They are all of one red: 200, 30, 30.
//
// The stand-in for Argus sends each client one line of modes, such as `1920x1080@30 1280x720@60`. An empty line
// means that no camera is plugged in.

#include <gst/base/gstpushsrc.h>
#include <gst/video/video.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_MODES = 16, RED_Y = 85, RED_CB = 103, RED_CR = 203 };
enum { SENSOR_ID = 1, SENSOR_MODE };

typedef struct {
    int width, height, fps;
} Mode;

static int connection = -1;
static Mode modes[MAX_MODES];
static int mode_count;

__attribute__((constructor)) static void connect_to_argus(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *root = g_getenv("PITVIPER_SYSROOT");
    snprintf(address.sun_path, sizeof address.sun_path, "%s/tmp/argus_socket", root ? root : "");
    connection = socket(AF_UNIX, SOCK_STREAM, 0);
    char line[512] = "";
    if (connect(connection, (struct sockaddr *)&address, sizeof address) != 0 ||
        recv(connection, line, sizeof line - 1, 0) <= 0) {
        return;
    }
    for (const char *rest = line; mode_count < MAX_MODES; mode_count++) {
        Mode *mode = &modes[mode_count];
        int length = 0;
        if (sscanf(rest, "%dx%d@%d%n", &mode->width, &mode->height, &mode->fps, &length) != 3) {
            break;
        }
        rest += length;
    }
}

static gboolean is_connected(void) {
    char byte;
    return mode_count > 0 && recv(connection, &byte, 1, MSG_DONTWAIT) != 0;
}

typedef struct {
    GstPushSrc parent;
    int sensor_id, sensor_mode, fps;
    gboolean has_mode;
    gint64 due_us;
    GstVideoInfo info;
} ArgusSource;
typedef GstPushSrcClass ArgusSourceClass;
G_DEFINE_TYPE(ArgusSource, argus_source, GST_TYPE_PUSH_SRC)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    ArgusSource *self = (ArgusSource *)object;
    *(id == SENSOR_ID ? &self->sensor_id : &self->sensor_mode) = g_value_get_int(value);
}

static GstCaps *fixate(GstBaseSrc *source, GstCaps *caps) {
    caps = gst_caps_make_writable(caps);
    GstStructure *fields = gst_caps_get_structure(caps, 0);
    gst_structure_fixate_field_nearest_int(fields, "width", 1920);
    gst_structure_fixate_field_nearest_int(fields, "height", 1080);
    gst_structure_fixate_field_nearest_fraction(fields, "framerate", 30, 1);
    return gst_caps_fixate(caps);
}

static int narrowest_covering_mode(const ArgusSource *self) {
    int best = -1;
    for (int index = 0; index < mode_count; index++) {
        Mode mode = modes[index];
        gboolean covers = mode.width >= self->info.width && mode.height >= self->info.height && mode.fps >= self->fps;
        if (covers && (best < 0 || mode.width <= modes[best].width)) {
            best = index;
        }
    }
    return MAX(best, 0);
}

static gboolean set_caps(GstBaseSrc *source, GstCaps *caps) {
    ArgusSource *self = (ArgusSource *)source;
    gst_video_info_from_caps(&self->info, caps);
    self->fps = self->info.fps_n / self->info.fps_d;
    int mode = self->sensor_mode < 0 ? narrowest_covering_mode(self) : self->sensor_mode;
    self->has_mode = self->sensor_id == 0 && mode < mode_count && self->fps > 0 && self->fps <= modes[mode].fps;
    self->due_us = g_get_monotonic_time();
    const char *display = g_getenv("DISPLAY");
    printf("GST_ARGUS: stand-in, mode %d at %d fps, display %s\n", mode, self->fps, display ? display : "unset");
    fflush(stdout);
    return TRUE;
}

static GstFlowReturn create(GstPushSrc *source, GstBuffer **buffer) {
    ArgusSource *self = (ArgusSource *)source;
    if (!self->has_mode || !is_connected()) {
        return GST_FLOW_EOS;
    }
    gint64 now_us = g_get_monotonic_time();
    self->due_us = MAX(self->due_us + G_USEC_PER_SEC / self->fps, now_us);
    g_usleep(self->due_us - now_us);

    guint8 *bytes = g_malloc(self->info.size);
    memset(bytes, RED_Y, self->info.offset[1]);
    for (gsize at = self->info.offset[1]; at < self->info.size; at += 2) {
        bytes[at] = RED_CB;
        bytes[at + 1] = RED_CR;
    }
    *buffer = gst_buffer_new_wrapped(bytes, self->info.size);
    return GST_FLOW_OK;
}

static void argus_source_init(ArgusSource *self) {
    self->sensor_mode = -1;
    gst_base_src_set_live(GST_BASE_SRC(self), TRUE);
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
    gst_base_src_set_do_timestamp(GST_BASE_SRC(self), TRUE);
}

static void argus_source_class_init(ArgusSourceClass *class) {
    GObjectClass *object = G_OBJECT_CLASS(class);
    object->set_property = set_property;
    GParamSpec *sensor_id = g_param_spec_int("sensor-id", NULL, NULL, 0, 255, 0, G_PARAM_WRITABLE);
    GParamSpec *sensor_mode = g_param_spec_int("sensor-mode", NULL, NULL, -1, 255, -1, G_PARAM_WRITABLE);
    g_object_class_install_property(object, SENSOR_ID, sensor_id);
    g_object_class_install_property(object, SENSOR_MODE, sensor_mode);

    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GstCaps *caps = gst_caps_from_string(GST_VIDEO_CAPS_MAKE_WITH_FEATURES("memory:NVMM", "NV12"));
    gst_element_class_add_pad_template(element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
    gst_element_class_set_static_metadata(element, "Stand-in", "Video/Capture", "For tests", "pitviper");

    GST_BASE_SRC_CLASS(class)->fixate = fixate;
    GST_BASE_SRC_CLASS(class)->set_caps = set_caps;
    class->create = create;
}

static gboolean register_elements(GstPlugin *plugin) {
    return gst_element_register(plugin, "nvarguscamerasrc", GST_RANK_PRIMARY, argus_source_get_type());
}

#define PACKAGE "pitviper"
GST_PLUGIN_DEFINE(1, 16, nvarguscamerasrc, "A stand-in", register_elements, "0", "MIT/X11", PACKAGE, PACKAGE)
