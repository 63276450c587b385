/* Transforms and bounds. */

#include "check.h"

static int is_near(const double *point, double x, double y, double z) {
    x -= point[0], y -= point[1], z -= point[2];
    return x * x + y * y + z * z < 1e-10;
}

/* Ten metres along x, doubled, and turned half way round about y. */
static const dive_transform frame = {{{10, 0, 0}, {0, 1, 0, 0}}, {2, 2, 2}};
static const dive_bounds box = {{0, 0, 0}, {1, 1, 1}};

static void test_arithmetic(void) {
    dive_peer *peer = new_peer(TICKET, NULL, 1);
    dive_transform inner, outer, back;
    double point[3];
    dive_id cup;
    OK(dive_ensure_path(peer, "/cup", &cup));
    OK(dive_set_position(peer, cup, 1, 2, 3));
    OK(dive_set_scale(peer, cup, 3, 3, 3));
    OK(dive_get_transform(peer, cup, &inner));
    OK(dive_transform_then(&frame, &inner, &outer));
    CHECK(is_near(outer.pose.position, 8, 4, -6) && outer.scale[0] == 6);
    OK(dive_transform_relative_to(&outer, &frame, &back));
    CHECK(is_near(back.pose.position, 1, 2, 3) && back.scale[0] == 3);
    OK(dive_transform_point_to_local(&frame, 8, 4, -6, point));
    CHECK(is_near(point, 1, 2, 3));
    OK(dive_bounds_nearest_to(&box, -1, 0.5, 7, point));
    CHECK(is_near(point, 0, 0.5, 1));

    EXPECT(DIVE_ERROR_NULL, dive_get_transform(NULL, cup, &inner));
    EXPECT(DIVE_ERROR_NULL, dive_get_transform(peer, cup, NULL));
    OK(dive_destroy(peer, cup));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_transform(peer, cup, &inner));
    dive_free(peer);
}

static void refuse_transform(dive_result error, const dive_transform *bad) {
    dive_transform out;
    double point[3];
    EXPECT(error, dive_transform_then(bad, &frame, &out));
    EXPECT(error, dive_transform_then(&frame, bad, &out));
    EXPECT(error, dive_transform_relative_to(bad, &frame, &out));
    EXPECT(error, dive_transform_relative_to(&frame, bad, &out));
    EXPECT(error, dive_transform_point_to_local(bad, 0, 0, 0, point));
}

static void test_bad_input(void) {
    const double nan = strtod("nan", NULL);
    dive_transform bad = frame;
    double point[3];
    refuse_transform(DIVE_ERROR_NULL, NULL);
    bad.pose.rotation[1] = 0;
    refuse_transform(DIVE_ERROR_ZERO_QUATERNION, &bad);
    bad.scale[2] = (float)nan;
    refuse_transform(DIVE_ERROR_NOT_FINITE, &bad);
    EXPECT(DIVE_ERROR_NULL, dive_transform_then(&frame, &frame, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_transform_relative_to(&frame, &frame, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_transform_point_to_local(&frame, 0, 0, 0, NULL));
    EXPECT(DIVE_ERROR_NOT_FINITE, dive_transform_point_to_local(&frame, nan, 0, 0, point));
    EXPECT(DIVE_ERROR_NULL, dive_bounds_nearest_to(NULL, 0, 0, 0, point));
    EXPECT(DIVE_ERROR_NULL, dive_bounds_nearest_to(&box, 0, 0, 0, NULL));
    EXPECT(DIVE_ERROR_NOT_FINITE, dive_bounds_nearest_to(&box, 0, 0, nan, point));
}

int main(void) {
    test_arithmetic();
    test_bad_input();
    return 0;
}
