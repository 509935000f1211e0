/* The Codec plugins, which come first in the table, as LADSPA. */
#include <ladspa.h>

#include "plugin.h"

typedef struct {
    LADSPA_Descriptor descriptor;
    LADSPA_PortDescriptor kinds[MAX_PORTS];
    const char *names[MAX_PORTS];
    LADSPA_PortRangeHint hints[MAX_PORTS];
} Description;

static Description descriptions[MAX_CHANNELS];

static const LADSPA_PortDescriptor KINDS[] = {
    [USE_AUDIO_IN] = LADSPA_PORT_AUDIO | LADSPA_PORT_INPUT,
    [USE_AUDIO_OUT] = LADSPA_PORT_AUDIO | LADSPA_PORT_OUTPUT,
    [USE_CONTROL] = LADSPA_PORT_CONTROL | LADSPA_PORT_INPUT,
    [USE_FREEWHEEL] = LADSPA_PORT_CONTROL | LADSPA_PORT_INPUT,
    [USE_LATENCY] = LADSPA_PORT_CONTROL | LADSPA_PORT_OUTPUT,
    [USE_STATUS] = LADSPA_PORT_CONTROL | LADSPA_PORT_OUTPUT,
};

static LADSPA_Handle instantiate(const LADSPA_Descriptor *descriptor, unsigned long sample_rate) {
    return instance_open(descriptor->ImplementationData, (double)sample_rate);
}

static void connect_port(LADSPA_Handle self, unsigned long port, LADSPA_Data *data) {
    instance_connect(self, port, data);
}

static void run(LADSPA_Handle self, unsigned long frames) { instance_run(self, frames); }

/* LADSPA has only a few defaults to choose from, so a bitrate of 0 stands for the model's own. */
static LADSPA_PortRangeHint hint(const Port *port) {
    int bounded = LADSPA_HINT_BOUNDED_BELOW | LADSPA_HINT_BOUNDED_ABOVE;
    int kind = port->is_switch ? LADSPA_HINT_TOGGLED : bounded;
    bool is_audio = LADSPA_IS_PORT_AUDIO(KINDS[port->use]);
    return (LADSPA_PortRangeHint){is_audio ? 0 : kind | LADSPA_HINT_DEFAULT_0, 0, port->maximum};
}

__attribute__((constructor)) static void describe(void) {
    for (unsigned n = 0; n < MAX_CHANNELS; n++) {
        const Plugin *plugin = &PLUGINS[n];
        Description *it = &descriptions[n];
        for (unsigned p = 0; p < plugin->port_count; p++) {
            it->kinds[p] = KINDS[plugin->ports[p].use];
            it->names[p] = plugin->ports[p].name;
            it->hints[p] = hint(&plugin->ports[p]);
        }
        it->descriptor = (LADSPA_Descriptor){.UniqueID = plugin->ladspa_id,
                                             .Label = plugin->label,
                                             .Name = plugin->name,
                                             .Maker = "streamcodec",
                                             .Copyright = "MIT",
                                             .PortCount = plugin->port_count,
                                             .PortDescriptors = it->kinds,
                                             .PortNames = it->names,
                                             .PortRangeHints = it->hints,
                                             .ImplementationData = (void *)plugin,
                                             .instantiate = instantiate,
                                             .connect_port = connect_port,
                                             .activate = instance_reset,
                                             .run = run,
                                             .cleanup = instance_close};
    }
}

EXPORT const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
    return index < MAX_CHANNELS ? &descriptions[index].descriptor : NULL;
}
