// A stand-in for NVIDIA's nvv4l2h264enc, for tests only. x264enc does its work.
//
// It takes only "video memory", and makes a key frame only after `idrinterval` pictures or at its `force-IDR` signal.
// With STAND_IN_HAS_NO_ENCODER in the environment it fails at the first picture, as on a module without that hardware.

#include <gst/video/video.h>
#include <stdio.h>

enum { BITRATE = 1, IFRAME_INTERVAL, IDR_INTERVAL, INSERT_SPS_PPS };

typedef struct {
    GstBin parent;
    GstElement *x264;
} Encoder;
typedef GstBinClass EncoderClass;
G_DEFINE_TYPE(Encoder, encoder, GST_TYPE_BIN)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    if (id == IDR_INTERVAL) {
        g_object_set(((Encoder *)object)->x264, "key-int-max", g_value_get_uint(value), NULL);
    }
}

static void force_idr(Encoder *self) {
    GstPad *pad = gst_element_get_static_pad(self->x264, "src");
    gst_pad_send_event(pad, gst_video_event_new_upstream_force_key_unit(GST_CLOCK_TIME_NONE, TRUE, 0));
    gst_object_unref(pad);
}

static GstPadProbeReturn check_picture(GstPad *pad, GstPadProbeInfo *info, gpointer encoder) {
    if (g_getenv("STAND_IN_HAS_NO_ENCODER")) {
        GST_ELEMENT_ERROR(encoder, RESOURCE, NOT_FOUND, ("Cannot identify device '/dev/v4l2-nvenc'"), (NULL));
        return GST_PAD_PROBE_DROP;
    }
    printf("NVMEDIA: NVENC (stand-in)\n");
    fflush(stdout);
    return GST_PAD_PROBE_REMOVE;
}

static GstPadProbeReturn ignore_requests(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
    return gst_video_event_is_force_key_unit(GST_PAD_PROBE_INFO_EVENT(info)) ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

static GstPad *expose(Encoder *self, GstElement *inner, const char *name) {
    GstPad *target = gst_element_get_static_pad(inner, name);
    GstPad *pad = gst_ghost_pad_new(name, target);
    gst_object_unref(target);
    gst_element_add_pad(GST_ELEMENT(self), pad);
    return pad;
}

static void encoder_init(Encoder *self) {
    const char *text = "identity ! video/x-raw(memory:NVMM) ! nvvidconv ! video/x-raw ! "
                       "x264enc name=x264 speed-preset=ultrafast tune=zerolatency key-int-max=256";
    GstElement *inner = gst_parse_bin_from_description(text, TRUE, NULL);
    self->x264 = gst_bin_get_by_name(GST_BIN(inner), "x264");
    gst_object_unref(self->x264);
    gst_bin_add(GST_BIN(self), inner);
    gst_pad_add_probe(expose(self, inner, "sink"), GST_PAD_PROBE_TYPE_BUFFER, check_picture, self, NULL);
    gst_pad_add_probe(expose(self, inner, "src"), GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, ignore_requests, NULL, NULL);
}

static void encoder_class_init(EncoderClass *class) {
    GObjectClass *object = G_OBJECT_CLASS(class);
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(class), "Stand-in", "Encoder/Video", "For tests", "pitviper");
    object->set_property = set_property;
    const char *numbers[] = {[BITRATE] = "bitrate", [IFRAME_INTERVAL] = "iframeinterval", [IDR_INTERVAL] = "idrinterval"};
    for (guint id = BITRATE; id <= IDR_INTERVAL; id++) {
        GParamSpec *number = g_param_spec_uint(numbers[id], NULL, NULL, 0, G_MAXUINT, 0, G_PARAM_WRITABLE);
        g_object_class_install_property(object, id, number);
    }
    GParamSpec *insert = g_param_spec_boolean("insert-sps-pps", NULL, NULL, FALSE, G_PARAM_WRITABLE);
    g_object_class_install_property(object, INSERT_SPS_PPS, insert);
    g_signal_new_class_handler("force-IDR", G_TYPE_FROM_CLASS(class), G_SIGNAL_RUN_LAST | G_SIGNAL_ACTION,
                               G_CALLBACK(force_idr), NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static gboolean register_elements(GstPlugin *plugin) {
    return gst_element_register(plugin, "nvv4l2h264enc", GST_RANK_NONE, encoder_get_type());
}

#define PACKAGE "pitviper"
GST_PLUGIN_DEFINE(1, 16, nvencoder, "Stand-in", register_elements, "0", "MIT/X11", PACKAGE, PACKAGE)
