// Stand-ins for NVIDIA's nvvidconv and nvv4l2decoder, for tests only. Their "video memory" is ordinary memory.
//
// The converter passes BT.601 NV12 through, and leaves the colorimetry out of its caps as NVIDIA's does. The decoder
// outranks jpegdec, and reads JPEG only with `mjpeg` set. With STAND_IN_REFUSES_JPEG in the environment it reads none.

#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>
#include <stdio.h>

#define IN_VIDEO_MEMORY GST_VIDEO_CAPS_MAKE_WITH_FEATURES("memory:NVMM", "NV12")
#define IN_ANY_MEMORY IN_VIDEO_MEMORY ";" GST_VIDEO_CAPS_MAKE("NV12")

static void describe(gpointer class, const char *kind, const char *input, const char *output) {
    GstPadTemplate *sink = gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, gst_caps_from_string(input));
    GstPadTemplate *source = gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gst_caps_from_string(output));
    gst_element_class_add_pad_template(class, sink);
    gst_element_class_add_pad_template(class, source);
    gst_element_class_set_static_metadata(class, "Stand-in", kind, "For tests", "pitviper");
}

typedef GstBaseTransform Converter;
typedef GstBaseTransformClass ConverterClass;
G_DEFINE_TYPE(Converter, converter, GST_TYPE_BASE_TRANSFORM)

static GstCaps *transform_caps(GstBaseTransform *self, GstPadDirection direction, GstCaps *caps, GstCaps *filter) {
    GstCaps *other = gst_caps_new_empty();
    for (guint index = 0; index < gst_caps_get_size(caps); index++) {
        GstStructure *fields = gst_structure_copy(gst_caps_get_structure(caps, index));
        gst_structure_remove_fields(fields, "colorimetry", "chroma-site", NULL);
        gst_caps_append_structure(other, gst_structure_copy(fields));
        gst_caps_append_structure_full(other, fields, gst_caps_features_new("memory:NVMM", NULL));
    }
    if (filter) {
        gst_caps_take(&other, gst_caps_intersect_full(filter, other, GST_CAPS_INTERSECT_FIRST));
    }
    return other;
}

static void converter_init(Converter *self) {
    gst_base_transform_set_passthrough(self, TRUE);
}

static void converter_class_init(ConverterClass *class) {
    describe(class, "Filter/Converter/Video", IN_ANY_MEMORY, IN_ANY_MEMORY);
    class->transform_caps = transform_caps;
}

enum { MJPEG = 1, MAX_PERFORMANCE };

typedef struct {
    GstBin parent;
    gboolean mjpeg, max_performance;
} Decoder;
typedef GstBinClass DecoderClass;
G_DEFINE_TYPE(Decoder, decoder, GST_TYPE_BIN)

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    Decoder *self = (Decoder *)object;
    *(id == MJPEG ? &self->mjpeg : &self->max_performance) = g_value_get_boolean(value);
}

static GstPadProbeReturn check_frame(GstPad *pad, GstPadProbeInfo *info, gpointer decoder) {
    if (!((Decoder *)decoder)->mjpeg || g_getenv("STAND_IN_REFUSES_JPEG")) {
        GST_ELEMENT_ERROR(decoder, STREAM, DECODE, ("The stand-in decoder refuses this JPEG"), (NULL));
        return GST_PAD_PROBE_DROP;
    }
    printf("Opening in BLOCKING MODE (stand-in, %s clock)\n", ((Decoder *)decoder)->max_performance ? "full" : "low");
    fflush(stdout);
    return GST_PAD_PROBE_REMOVE;
}

static GstPad *expose(Decoder *self, GstElement *inner, const char *name) {
    GstPad *target = gst_element_get_static_pad(inner, name);
    GstPad *pad = gst_ghost_pad_new(name, target);
    gst_object_unref(target);
    gst_element_add_pad(GST_ELEMENT(self), pad);
    return pad;
}

static void decoder_init(Decoder *self) {
    const char *text = "jpegdec ! videoconvert ! video/x-raw,format=NV12,colorimetry=bt601 ! nvvidconv ! "
                       "video/x-raw(memory:NVMM) ! identity";
    GstElement *inner = gst_parse_bin_from_description(text, TRUE, NULL);
    gst_bin_add(GST_BIN(self), inner);
    gst_pad_add_probe(expose(self, inner, "sink"), GST_PAD_PROBE_TYPE_BUFFER, check_frame, self, NULL);
    expose(self, inner, "src");
}

static void decoder_class_init(DecoderClass *class) {
    describe(class, "Codec/Decoder/Video", "image/jpeg", IN_VIDEO_MEMORY);
    G_OBJECT_CLASS(class)->set_property = set_property;
    GParamSpec *mjpeg = g_param_spec_boolean("mjpeg", NULL, NULL, FALSE, G_PARAM_WRITABLE);
    GParamSpec *max_performance = g_param_spec_boolean("enable-max-performance", NULL, NULL, FALSE, G_PARAM_WRITABLE);
    g_object_class_install_property(G_OBJECT_CLASS(class), MJPEG, mjpeg);
    g_object_class_install_property(G_OBJECT_CLASS(class), MAX_PERFORMANCE, max_performance);
}

static gboolean register_elements(GstPlugin *plugin) {
    return gst_element_register(plugin, "nvvidconv", GST_RANK_PRIMARY, converter_get_type()) &&
           gst_element_register(plugin, "nvv4l2decoder", GST_RANK_PRIMARY + 11, decoder_get_type());
}

#define PACKAGE "pitviper"
GST_PLUGIN_DEFINE(1, 16, nvvidconv, "Stand-ins", register_elements, "0", "MIT/X11", PACKAGE, PACKAGE)
