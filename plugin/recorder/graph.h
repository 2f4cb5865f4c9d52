#ifndef KBLAME_RECORDER_GRAPH_H
#define KBLAME_RECORDER_GRAPH_H

#include <kblame/plugin.h>

#include "map.pb-c.h"

/** The graph as a message, borrowed and with its id set. */
Kblame__Map__Graph *graph_message(struct kblame_graph *graph);

#endif
