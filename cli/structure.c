#include "cli/structure.h"

/* The recursion is bounded by Jansson's limit on depth. */
static Value *
value_of_json(struct arena *arena, json_t *json)
{
    Value *value = wire_new(arena, &value__descriptor);

    if (json_is_object(json)) {
        value->kind_case = VALUE__KIND_STRUCT_VALUE;
        value->struct_value = structure_of_json(arena, json);
    } else if (json_is_array(json)) {
        ListValue *list = wire_new(arena, &list_value__descriptor);

        list->values = arena_alloc(arena, json_array_size(json), sizeof(Value *));
        for (; list->n_values < json_array_size(json); list->n_values++)
            list->values[list->n_values] =
                value_of_json(arena, json_array_get(json, list->n_values));
        value->kind_case = VALUE__KIND_LIST_VALUE;
        value->list_value = list;
    } else if (json_is_string(json)) {
        value->kind_case = VALUE__KIND_STRING_VALUE;
        value->string_value = arena_strdup(arena, json_string_value(json));
    } else if (json_is_number(json)) {
        value->kind_case = VALUE__KIND_NUMBER_VALUE;
        value->number_value = json_number_value(json);
    } else if (json_is_boolean(json)) {
        value->kind_case = VALUE__KIND_BOOL_VALUE;
        value->bool_value = json_is_true(json);
    } else {
        value->kind_case = VALUE__KIND_NULL_VALUE;
    }
    return value;
}

Struct *
structure_of_json(struct arena *arena, json_t *object)
{
    Struct *structure = wire_new(arena, &struct__descriptor);
    const char *key;
    json_t *member;

    structure->fields = arena_alloc(arena, json_object_size(object), sizeof(Struct__FieldsEntry *));
    json_object_foreach(object, key, member) {
        Struct__FieldsEntry *field = wire_new(arena, &struct__fields_entry__descriptor);

        field->key = arena_strdup(arena, key);
        field->value = value_of_json(arena, member);
        structure->fields[structure->n_fields++] = field;
    }
    return structure;
}

Struct *
structure_parse(struct arena *arena, const char *text, struct error *error)
{
    json_error_t fault;
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &fault);

    if (json_is_object(json))
        return structure_of_json(arena, json);

    if (json == NULL)
        error_set(error, ERROR_INVALID_ARGUMENT, "not JSON: %s", fault.text);
    else
        error_set(error, ERROR_INVALID_ARGUMENT, "must be a JSON object");
    return NULL;
}
