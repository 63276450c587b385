/* The part of bad_input.c for trackers and serial frames. */

static uint8_t storage[DIVE_TRACKER_SIZE];

/* Every function that takes a handle, with a tracker or a handle that is no good. */
static void refuse_handle(dive_result error, dive_tracker *t, uint32_t handle) {
    REFUSE(dive_tracker_property(t, handle, "a", &out.u32));
    REFUSE(dive_tracker_follow(t, handle, "a", &out.u32));
    REFUSE(dive_tracker_add_type(t, handle, "a"));
    REFUSE(dive_tracker_set_pose(t, 0, handle, &upright));
    REFUSE(dive_tracker_set_pose_f32(t, 0, handle, upright.rotation, upright.rotation));
    REFUSE(dive_tracker_set_position(t, 0, handle, 1, 2, 3));
    REFUSE(dive_tracker_set_rotation(t, 0, handle, 0, 0, 0, 1));
    REFUSE(dive_tracker_occlude(t, 0, handle));
    REFUSE(dive_tracker_set_bool(t, 0, handle, 1));
    REFUSE(dive_tracker_set_int(t, 0, handle, 1));
    REFUSE(dive_tracker_set_float(t, 0, handle, 1));
    REFUSE(dive_tracker_set_text(t, 0, handle, "a"));
    REFUSE(dive_tracker_set_bytes(t, 0, handle, entropy, 1));
    REFUSE(dive_tracker_get_bool(t, handle, &out.yes));
    REFUSE(dive_tracker_get_int(t, handle, &out.i64));
    REFUSE(dive_tracker_get_float(t, handle, &out.f64));
    REFUSE(dive_tracker_get_text(t, handle, out.text, 99, &len));
    REFUSE(dive_tracker_get_bytes(t, handle, out.bytes, 99, &len));
}

static void refuse_tracker_string(dive_result error, dive_tracker *t, const char *text) {
    REFUSE(dive_tracker_join(t, text, entropy, sizeof entropy, 1000));
    REFUSE(dive_tracker_join_on_device(t, text, entropy, 8, 1, 1000));
    REFUSE(dive_tracker_entity(t, text, &out.u32));
    REFUSE(dive_tracker_property(t, 0, text, &out.u32));
    REFUSE(dive_tracker_follow(t, 0, text, &out.u32));
    REFUSE(dive_tracker_add_type(t, 0, text));
    REFUSE(dive_tracker_set_text(t, 0, 0, text));
}

static void test_tracker_nulls(dive_tracker *t) {
    refuse_handle(DIVE_ERROR_NULL, NULL, 0);
    refuse_tracker_string(DIVE_ERROR_NULL, NULL, TICKET);
    refuse_tracker_string(DIVE_ERROR_NULL, t, NULL);
    REFUSED(NULL, dive_tracker_init(NULL, sizeof storage, &out.tracker));
    REFUSED(NULL, dive_tracker_init(storage, sizeof storage, NULL));
    REFUSED(NULL, dive_tracker_join(t, TICKET, NULL, sizeof entropy, 1000));
    REFUSED(NULL, dive_tracker_set_precision(NULL, 0, 0));
    REFUSED(NULL, dive_tracker_set_linger(NULL, 0));
    REFUSED(NULL, dive_tracker_receive(NULL, 0, NULL, out.bytes, 1));
    REFUSED(NULL, dive_tracker_receive(t, 0, NULL, NULL, 1));
    REFUSED(NULL, dive_tracker_transmit(NULL, 0, out.bytes, sizeof out.bytes, &datagram));
    REFUSED(NULL, dive_tracker_transmit(t, 0, out.bytes, sizeof out.bytes, NULL));
    REFUSED(NULL, dive_tracker_get_channel(NULL, 0, &out.channel));
    REFUSED(NULL, dive_tracker_get_wait(NULL, &out.u32));
    REFUSED(NULL, dive_tracker_get_status(NULL, &out.u32));
    REFUSED(NULL, dive_tracker_get_world_time(NULL, &out.u64));
    REFUSED(NULL, dive_tracker_get_dropped(NULL, 0, &out.u32));
    REFUSED(NULL, dive_tracker_next_change(NULL, &out.u32));
    REFUSED(NULL, dive_tracker_entity(t, "/other", NULL));
    REFUSED(NULL, dive_tracker_set_pose(t, 0, 0, NULL));
    REFUSED(NULL, dive_tracker_set_pose_f32(t, 0, 0, NULL, upright.rotation));
    REFUSED(NULL, dive_tracker_set_pose_f32(t, 0, 0, upright.rotation, NULL));
    REFUSED(NULL, dive_tracker_set_bytes(t, 0, 0, NULL, 1));
}

static void test_tracker_values(dive_tracker *t, dive_property_handle led) {
    const double huge = strtod("1e999", NULL);
    REFUSED(NO_SUCH_PROPERTY, dive_tracker_get_bool(t, led, &out.yes));
    REFUSED(NOT_FINITE, dive_tracker_set_float(t, 0, led, huge));
    REFUSED(NOT_FINITE, dive_tracker_set_position(t, 0, 0, huge, 0, 0));
    REFUSED(ZERO_QUATERNION, dive_tracker_set_rotation(t, 0, 0, 0, 0, 0, 0));
    REFUSED(NOT_SCALAR, dive_tracker_set_bytes(t, 0, led, entropy, 23));
    OK(dive_tracker_set_bytes(t, 0, led, entropy, 22));
    REFUSED(SHORT_BUFFER, dive_tracker_get_bytes(t, led, out.bytes, 21, &len));
    OK(dive_tracker_set_text(t, 0, led, "red"));
    REFUSED(SHORT_BUFFER, dive_tracker_get_text(t, led, out.text, 3, &len));
    REFUSED(WRONG_KIND, dive_tracker_get_int(t, led, &out.i64));
}

/* Refusals so far have taken no room. */
static void test_full_tracker(dive_tracker *t) {
    static const char names[] = "/a\0/b\0/c\0/d\0/e\0/f\0/g\0/h";
    uint32_t i, handle;
    for (i = 1; i < DIVE_TRACKER_ENTITIES; i++) OK(dive_tracker_entity(t, names + 3 * i, &handle));
    REFUSED(FULL, dive_tracker_entity(t, names, &out.u32));
    for (i = 1; i < DIVE_TRACKER_PROPERTIES; i++) {
        OK(dive_tracker_property(t, 1, names + 3 * i + 1, &handle));
    }
    REFUSED(FULL, dive_tracker_add_type(t, 0, "a"));
    REFUSED(NO_SUCH_HANDLE, dive_tracker_get_int(t, handle, &out.i64)); /* it is not followed */
}

static void test_bad_trackers(void) {
    static const uint8_t blank[DIVE_ENTROPY_SIZE] = {0};
    dive_tracker *t;
    dive_entity_handle head;
    dive_property_handle led;
    REFUSED(SHORT_BUFFER, dive_tracker_init(storage, dive_tracker_size() - 1, &out.tracker));
    OK(dive_tracker_init(storage, sizeof storage, &t));
    OK(dive_tracker_entity(t, "/head", &head));
    OK(dive_tracker_follow(t, head, "led", &led));

    test_tracker_nulls(t);
    refuse_tracker_string(DIVE_ERROR_UTF8, t, BAD);
    refuse_handle(DIVE_ERROR_NO_SUCH_HANDLE, t, 1);
    refuse_handle(DIVE_ERROR_NO_SUCH_HANDLE, t, 256);
    refuse_handle(DIVE_ERROR_NO_SUCH_HANDLE, t, DIVE_NO_PROPERTY);
    REFUSED(TICKET, dive_tracker_join(t, "lobby", entropy, sizeof entropy, 1000));
    REFUSED(SEED, dive_tracker_join(t, TICKET, entropy, sizeof entropy - 1, 1000));
    REFUSED(SEED, dive_tracker_join(t, TICKET, blank, sizeof blank, 1000));
    REFUSED(SEED, dive_tracker_join_on_device(t, TICKET, blank, 12, 1, 1000));
    REFUSED(TICK_RATE, dive_tracker_join(t, TICKET, entropy, sizeof entropy, 99));
    REFUSED(NO_WORLD, dive_tracker_get_channel(t, DIVE_GROUP_WORLD, &out.channel));

    OK(dive_tracker_join(t, TICKET, entropy, sizeof entropy, 1000));
    REFUSED(JOINING, dive_tracker_get_world_time(t, &out.u64));
    REFUSED(RANGE, dive_tracker_get_channel(t, (uint64_t)1 << 40, &out.channel));
    REFUSED(RANGE, dive_tracker_get_dropped(t, 999, &out.u32));
    REFUSED(RANGE, dive_tracker_set_precision(t, -1, 0));
    REFUSED(NAME, dive_tracker_entity(t, "/a/..", &out.u32));
    REFUSED(TOO_LONG, dive_tracker_follow(t, head, "a key of three and thirty letters", &out.u32));
    REFUSED(SHORT_BUFFER,
            dive_tracker_transmit(t, 0, out.bytes, DIVE_TRACKER_DATAGRAM - 1, &datagram));
    test_tracker_values(t, led);
    test_full_tracker(t);
}

static void test_bad_frames(void) {
    dive_decoder *d;
    REFUSED(NULL, dive_frame_encode(NULL, 1, out.bytes, DIVE_MAX_FRAME, &len));
    REFUSED(NULL, dive_frame_encode(storage, 1, NULL, DIVE_MAX_FRAME, &len));
    REFUSED(NULL, dive_frame_encode(storage, 1, out.bytes, DIVE_MAX_FRAME, NULL));
    REFUSED(SHORT_BUFFER, dive_frame_encode(storage, 1, out.bytes, DIVE_MAX_FRAME - 1, &len));
    REFUSED(RANGE, dive_frame_encode(storage, 0, out.bytes, DIVE_MAX_FRAME, &len));
    REFUSED(RANGE, dive_frame_encode(storage, DIVE_TRACKER_DATAGRAM + 1, out.bytes, 999, &len));

    REFUSED(NULL, dive_decoder_init(NULL, DIVE_DECODER_SIZE, &out.decoder));
    REFUSED(SHORT_BUFFER, dive_decoder_init(storage, DIVE_TRACKER_DATAGRAM, &out.decoder));
    OK(dive_decoder_init(storage, DIVE_DECODER_SIZE, &d));
    REFUSED(NULL, dive_decoder_push(NULL, 0, &out.found, &len));
    REFUSED(NULL, dive_decoder_push(d, 0, NULL, &len));
    REFUSED(NULL, dive_decoder_push(d, 0, &out.found, NULL));
    REFUSED(NULL, dive_decoder_get_counters(NULL, &out.frames, sizeof out.frames));
    REFUSED(STRUCT_SIZE, dive_decoder_get_counters(d, &out.frames, sizeof out.frames - 1));
}
