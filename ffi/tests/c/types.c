/* Inheritance and definitions on one sans-IO peer. */

#include "check.h"

#define BAD "\xff"

static dive_peer *peer;
static dive_id cone, gone;
static const char *const known[] = {"a3dl:object3D", "a3dl:object3D.cone", "a3dl:light"};
static char text[2048];

static void set_text(dive_value *value, const char *content) {
    value->kind = DIVE_TEXT;
    value->data.text = content;
    value->len = (uint32_t)strlen(content);
}

static void set_pair(dive_value *map, dive_value *pair, const char *key) {
    map->kind = DIVE_MAP;
    map->data.items = pair;
    map->len = 1;
    set_text(pair, key);
}

static void test_inheritance(void) {
    dive_bool is;
    dive_id found;
    size_t index, len;
    OK(dive_is_a(peer, cone, "a3dl:object3D", &is));
    OK(dive_get_nearest_type(peer, cone, known, COUNT(known), &index));
    CHECK(is && index == 1);
    OK(dive_get_nearest_type(peer, dive_root(), known, COUNT(known), &index));
    CHECK(index == COUNT(known));
    OK(dive_find_type(peer, "a3dl:object3D.cone", &found, 1, &len));
    CHECK(len == 1 && dive_id_equal(found, cone));
}

static void test_definitions(void) {
    const char *traffic = "a3dl:object3D.cone.traffic";
    dive_value top, part[2], rule[2], read[128];
    dive_bool had;
    size_t len;
    set_pair(&top, part, "properties");
    set_pair(&part[1], rule, "stripes");
    set_text(&rule[1], "whole");
    EXPECT(DIVE_ERROR_DEFINITION, dive_define_type(peer, traffic, &top));
    set_text(&rule[1], "int(0..)");
    EXPECT(DIVE_ERROR_BUILT_IN_TYPE, dive_define_type(peer, "misc:avatar", &top));
    OK(dive_define_type(peer, traffic, &top));
    OK(dive_get_definition(peer, traffic, read, COUNT(read), NULL));
    CHECK(read[0].kind == DIVE_MAP && read[0].len == 5);
    OK(dive_get_defined_types(peer, text, sizeof text, NULL));
    CHECK(strcmp(text, "a3dl:animation") == 0);

    OK(dive_check_entity(peer, cone, NULL, NULL, 0, &len));
    CHECK(len == 0);
    OK(dive_set_text(peer, cone, "stripes", "two"));
    OK(dive_check_entity(peer, cone, NULL, text, sizeof text, &len));
    CHECK(strstr(text, "\"stripes\" to be int(0..)") && len == strlen(text) + 1);
    OK(dive_check_entity(peer, cone, "a3dl:gateway", text, sizeof text, NULL));
    CHECK(strstr(text, "needs the property \"world\""));
    OK(dive_undefine_type(peer, traffic, &had));
    CHECK(had);
    EXPECT(DIVE_ERROR_NO_DEFINITION, dive_get_definition(peer, traffic, read, COUNT(read), NULL));
}

static void test_bad_input(void) {
    const char *const bad[] = {BAD};
    dive_value value;
    dive_bool is;
    size_t index;
    dive_id id;
    set_text(&value, "");
    EXPECT(DIVE_ERROR_NULL, dive_is_a(peer, cone, NULL, &is));
    EXPECT(DIVE_ERROR_UTF8, dive_is_a(peer, cone, BAD, &is));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_is_a(peer, gone, "a", &is));
    EXPECT(DIVE_ERROR_NULL, dive_get_nearest_type(peer, cone, NULL, 1, &index));
    EXPECT(DIVE_ERROR_UTF8, dive_get_nearest_type(peer, cone, bad, 1, &index));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_nearest_type(peer, gone, known, 1, &index));
    EXPECT(DIVE_ERROR_NULL, dive_find_type(peer, NULL, &id, 1, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_find_type(peer, BAD, &id, 1, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_find_type(peer, known[0], &id, 0, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_define_type(peer, "a", NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_define_type(peer, BAD, &value));
    EXPECT(DIVE_ERROR_NULL, dive_undefine_type(peer, NULL, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_undefine_type(peer, BAD, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_definition(peer, NULL, &value, 1, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_get_definition(peer, BAD, &value, 1, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_definition(peer, known[0], &value, 1, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_defined_types(peer, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_defined_types(peer, text, 1, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_check_entity(peer, cone, NULL, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_check_entity(peer, cone, BAD, text, sizeof text, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_check_entity(peer, cone, "unknown", text, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_check_entity(peer, gone, NULL, text, 1, NULL));
}

int main(void) {
    peer = new_peer(TICKET, NULL, 1);
    OK(dive_ensure_path(peer, "/cone", &cone));
    OK(dive_add_type(peer, cone, "a3dl:object3D.cone.traffic"));
    OK(dive_ensure_path(peer, "/gone", &gone));
    OK(dive_destroy(peer, gone));
    test_inheritance();
    test_definitions();
    test_bad_input();
    dive_free(peer);
    return 0;
}
