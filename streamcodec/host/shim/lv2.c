/* The plugins as LV2. They need no feature of the host. */
#include <lv2/core/lv2.h>
#include <stdlib.h>

#include "plugin.h"

static LV2_Descriptor *descriptors;

static LV2_Handle instantiate(const LV2_Descriptor *descriptor, double sample_rate,
                              const char *bundle, const LV2_Feature *const *features) {
    (void)bundle, (void)features;
    return instance_open(&PLUGINS[descriptor - descriptors], sample_rate);
}

static void connect_port(LV2_Handle self, uint32_t port, void *data) {
    instance_connect(self, port, data);
}

static void run(LV2_Handle self, uint32_t frames) { instance_run(self, frames); }

__attribute__((constructor)) static void describe(void) {
    descriptors = calloc(PLUGIN_COUNT, sizeof *descriptors);
    for (unsigned n = 0; descriptors && n < PLUGIN_COUNT; n++)
        descriptors[n] = (LV2_Descriptor){.URI = PLUGINS[n].uri,
                                          .instantiate = instantiate,
                                          .connect_port = connect_port,
                                          .activate = instance_reset,
                                          .run = run,
                                          .cleanup = instance_close};
}

__attribute__((destructor)) static void forget(void) { free(descriptors); }

EXPORT const LV2_Descriptor *lv2_descriptor(uint32_t index) {
    return descriptors && index < PLUGIN_COUNT ? &descriptors[index] : NULL;
}
