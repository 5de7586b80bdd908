#include "ssh/tally.h"

#include "ssh/gateway.h"

/* More than the log keeps of a script. */
#define INPUT_START (2 * KIB)

static void
tell(struct tally *tally, struct slice input, bool last)
{
    Link__Tally message = LINK__TALLY__INIT;
    uint64_t untold = tally->untold_input + tally->untold_output;

    if (tally->stream == 0 || (!last && input.size == 0 && untold <= tally->told / 16))
        return;

    message.input = (ProtobufCBinaryData){ input.size, (uint8_t *)input.data };
    message.more_input = tally->untold_input;
    message.output = tally->untold_output;
    message.last = last;
    gateway_send(tally->stream, LINK__DOWN__BODY_TALLY, &message, NULL);

    tally->told += untold;
    tally->untold_input = tally->untold_output = 0;
}

void
tally_input(struct tally *tally, struct slice bytes)
{
    size_t shown = MIN(bytes.size, INPUT_START - MIN(INPUT_START, tally->input_size));

    tally->input_size += bytes.size;
    tally->untold_input += bytes.size - shown;
    tell(tally, (struct slice){ bytes.data, shown }, false);
}

void
tally_output(struct tally *tally, size_t size)
{
    tally->untold_output += size;
    tell(tally, (struct slice){ 0 }, false);
}

void
tally_end(struct tally *tally)
{
    tell(tally, (struct slice){ 0 }, true);
    tally->stream = 0;
}
