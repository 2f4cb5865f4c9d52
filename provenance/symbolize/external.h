/* An external addr2line, GNU's, LLVM's or elfutils', serving one binary over a pipe. */
#ifndef KBLAME_SYMBOLIZE_EXTERNAL_H
#define KBLAME_SYMBOLIZE_EXTERNAL_H

#include "base/error.h"
#include "symbolize/exchange.h"

struct external;

/* The program that `flag`, which may be NULL, or the environment asks for; else NULL. */
const char *external_choose(const char *flag);

/* Whether `program` runs and speaks the protocol. */
MUST_USE struct error *external_probe(const char *program);

struct external *external_create(const char *program, const char *binary);
/* Accepts NULL. */
void external_destroy(struct external *external);

/* Answers arrive in order, with mangled names. After a failure only external_destroy() is left. */
MUST_USE struct error *external_resolve(struct external *external, const uint64_t *addresses,
                                        size_t count, frames_receiver *receiver, void *context);

#endif
