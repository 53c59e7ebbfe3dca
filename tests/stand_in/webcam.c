// A stand-in for v4l2src, for tests on a machine with no camera. It gives MJPEG of any size.
//
// Its `device` is an ordinary file, which is busy while it is open. When a file DEVICE.unplug appears, the stream
// fails. With DEVICE.hang it hangs for good, as in a driver that has stopped answering.

#include <fcntl.h>
#include <gst/gst.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct {
    GstBin parent;
    char device[256];
    int descriptor;
} Webcam;
typedef GstBinClass WebcamClass;
G_DEFINE_TYPE(Webcam, webcam, GST_TYPE_BIN)

// A link is followed at once, since it may later pass to another camera.
static void set_device(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    Webcam *self = (Webcam *)object;
    g_autofree char *node = realpath(g_value_get_string(value), NULL);
    g_strlcpy(self->device, node ? node : "", sizeof self->device);
}

static gboolean take_request(const Webcam *self, const char *ending) {
    g_autofree char *request = g_strconcat(self->device, ending, NULL);
    return unlink(request) == 0;
}

static GstPadProbeReturn fail_on_request(GstPad *pad, GstPadProbeInfo *info, gpointer webcam) {
    if (take_request(webcam, ".unplug")) {
        GST_ELEMENT_ERROR(webcam, RESOURCE, READ, ("The stand-in camera was unplugged"), (NULL));
    }
    gboolean hangs = take_request(webcam, ".hang");
    while (hangs) {
        pause();
    }
    return GST_PAD_PROBE_OK;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange change) {
    Webcam *self = (Webcam *)element;
    if (change == GST_STATE_CHANGE_NULL_TO_READY) {
        self->descriptor = open(self->device, O_RDWR);
        if (flock(self->descriptor, LOCK_EX | LOCK_NB) != 0) {
            close(self->descriptor);
            GST_ELEMENT_ERROR(self, RESOURCE, BUSY, ("Device '%s' is busy", self->device), (NULL));
            return GST_STATE_CHANGE_FAILURE;
        }
    }
    if (change == GST_STATE_CHANGE_READY_TO_NULL) {
        close(self->descriptor);
    }
    return GST_ELEMENT_CLASS(webcam_parent_class)->change_state(element, change);
}

static void webcam_init(Webcam *self) {
    GstElement *inner = gst_parse_bin_from_description("videotestsrc is-live=true pattern=ball ! jpegenc", TRUE, NULL);
    gst_bin_add(GST_BIN(self), inner);
    g_autoptr(GstPad) target = gst_element_get_static_pad(inner, "src");
    gst_pad_add_probe(target, GST_PAD_PROBE_TYPE_BUFFER, fail_on_request, self, NULL);
    gst_element_add_pad(GST_ELEMENT(self), gst_ghost_pad_new("src", target));
}

static void webcam_class_init(WebcamClass *class) {
    G_OBJECT_CLASS(class)->set_property = set_device;
    GParamSpec *device = g_param_spec_string("device", NULL, NULL, NULL, G_PARAM_WRITABLE);
    g_object_class_install_property(G_OBJECT_CLASS(class), 1, device);
    GST_ELEMENT_CLASS(class)->change_state = change_state;
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(class), "Stand-in", "Source/Video", "For tests", "pitviper");
}

static gboolean register_elements(GstPlugin *plugin) {
    return gst_element_register(plugin, "v4l2src", GST_RANK_PRIMARY, webcam_get_type());
}

#define PACKAGE "pitviper"
GST_PLUGIN_DEFINE(1, 16, video4linux2, "A stand-in", register_elements, "0", "MIT/X11", PACKAGE, PACKAGE)
