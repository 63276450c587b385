/* Defining, starting and stopping an animation on one sans-IO peer. */

#include "check.h"

static dive_peer *peer;
static dive_id ball, slide;
static const dive_id never = {7, 7, 7};
static const double times[] = {0, 2}, places[] = {0, 0, 0, 8, 0, 0}, weights[] = {0, 1, 1, 0};
static dive_keyframes channels[2];

static double x_at(uint64_t seconds) {
    dive_location location;
    OK(dive_locate(peer, ball, seconds * DIVE_SECOND, NULL, &location, sizeof location));
    return location.animated ? location.pose.position[0] : -1;
}

static void test_defining(void) {
    channels[0].target = ball;
    channels[0].times = times;
    channels[0].time_count = COUNT(times);
    channels[1] = channels[0];
    channels[0].values = places;
    channels[0].value_count = COUNT(places);
    channels[0].interpolation = DIVE_INTERPOLATION_EASE_IN;
    channels[1].key = DIVE_ANIMATED_WEIGHTS;
    channels[1].value_count = 3;
    EXPECT(DIVE_ERROR_NULL, dive_define_animation(peer, slide, channels, sizeof *channels, 2));
    channels[1].values = weights;
    EXPECT(DIVE_ERROR_ANIMATION, dive_define_animation(peer, slide, channels, sizeof *channels, 2));
    channels[1].value_count = COUNT(weights);
    channels[1].interpolation = 6;
    EXPECT(DIVE_ERROR_RANGE, dive_define_animation(peer, slide, channels, sizeof *channels, 2));
    channels[1].interpolation = DIVE_INTERPOLATION_LINEAR;
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_define_animation(peer, slide, channels, 0, 2));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_define_animation(peer, never, channels, sizeof *channels, 2));
    EXPECT(DIVE_ERROR_ANIMATION, dive_check_animation(peer, slide));
    OK(dive_define_animation(peer, slide, channels, sizeof *channels, 2));
    OK(dive_check_animation(peer, slide));
}

static void test_playing(void) {
    static dive_playback playback;
    dive_playhead playhead;
    dive_bool had;
    double read[2];
    size_t len;
    playback.looping = DIVE_LOOPING_BOUNCE;
    OK(dive_start_playback(peer, slide, 10 * DIVE_SECOND, &playback, sizeof playback));
    CHECK(x_at(11) == 2 && x_at(12) == 8 && x_at(13) == 2);
    OK(dive_get_playhead(peer, slide, 13 * DIVE_SECOND, 0, &playhead, sizeof playhead));
    CHECK(playhead.progress == DIVE_PROGRESS_RUNNING && playhead.seconds == 1);
    CHECK(playhead.start == 10 * DIVE_SECOND && playhead.looping == DIVE_LOOPING_BOUNCE);
    OK(dive_get_animated_weights(peer, ball, 11 * DIVE_SECOND, read, 2, &len));
    CHECK(len == 2 && read[0] == 0.5 && read[1] == 0.5);
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_animated_weights(peer, ball, 11 * DIVE_SECOND, read, 1, &len));

    OK(dive_stop_playback(peer, slide, 13 * DIVE_SECOND, &had));
    CHECK(had && x_at(12) == 8 && x_at(100) == 2);
    OK(dive_rewind(peer, slide, &had));
    CHECK(had && x_at(100) == -1);
    OK(dive_get_playhead(peer, slide, 0, 0, &playhead, sizeof playhead));
    CHECK(playhead.progress == DIVE_PROGRESS_NONE);
    OK(dive_start_playback(peer, slide, 0, NULL, 0));
    CHECK(x_at(100) == 8);

    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_start_playback(peer, slide, 0, &playback, 1));
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_get_playhead(peer, slide, 0, 0, &playhead, 1));
}

static void test_refusals(dive_peer *given, dive_result refusal) {
    dive_playhead playhead;
    double read[2];
    EXPECT(refusal, dive_check_animation(given, never));
    EXPECT(refusal, dive_start_playback(given, never, 0, NULL, 0));
    EXPECT(refusal, dive_stop_playback(given, never, 0, NULL));
    EXPECT(refusal, dive_rewind(given, never, NULL));
    EXPECT(refusal, dive_get_playhead(given, never, 0, 0, &playhead, sizeof playhead));
    EXPECT(refusal, dive_get_animated_weights(given, never, 0, read, 2, NULL));
}

int main(void) {
    peer = new_peer(TICKET, NULL, 1);
    OK(dive_ensure_path(peer, "/ball", &ball));
    OK(dive_ensure_path(peer, "/ball/slide", &slide));
    test_defining();
    test_playing();
    test_refusals(NULL, DIVE_ERROR_NULL);
    test_refusals(peer, DIVE_ERROR_NO_SUCH_ENTITY);
    dive_free(peer);
    return 0;
}
