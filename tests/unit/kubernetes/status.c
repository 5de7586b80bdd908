#include "drivers/kubernetes/status.h"

#include "base/text.h"
#include "tests/unit/unit.h"

#define RUNNING "{'running':{}}"
#define WAITING(reason, message) "{'waiting':{'reason':'" reason "','message':'" message "'}}"
#define ENDED(code, reason, message) \
    "{'terminated':{'exitCode':" #code ",'reason':'" reason "','message':'" message "'}}"
#define CONTAINERS(link, sandbox)                                       \
    "{'status':{'containerStatuses':[{'name':'link','state':" link "}," \
    "{'name':'sandbox','state':" sandbox "}]}}"

/* JSON, with single quotes for double. */
static json_t *
parse(const char *text)
{
    cleanup_free char *copy = xstrdup(text);

    for (char *quote; (quote = strchr(copy, '\'')) != NULL;)
        *quote = '"';
    return must_allocate(json_loads(copy, 0, NULL));
}

TEST(a_pod_is_judged_by_its_first_cause)
{
    static const struct {
        const char *pod;
        enum pod_stage stage;
        const char *start;
    } cases[] = {
        { "{}", POD_STARTING, "" },
        { CONTAINERS(RUNNING, RUNNING), POD_RUNNING, "" },
        { CONTAINERS(RUNNING, WAITING("ErrImagePull", "pull QPS exceeded")), POD_STARTING, "" },
        { CONTAINERS(WAITING("ErrImagePull", "no"), ENDED(128, "StartError", "")), POD_ENDED,
          "its pod's container link cannot start: ErrImagePull: no" },
        { CONTAINERS(ENDED(0, "Completed", ""), ENDED(137, "OOMKilled", "one\\ntwo\\n")), POD_ENDED,
          "its pod's container sandbox has stopped with status 137 (OOMKilled): two" },
        { "{'status':{'phase':'Failed','reason':'Evicted','message':'low on disk'}}", POD_ENDED,
          "its pod has failed: Evicted: low on disk" },
        { "{'metadata':{'deletionTimestamp':'now'},"
          "'status':{'conditions':[{'type':'DisruptionTarget','message':'preempted'}]}}",
          POD_ENDED, POD_DELETED ": preempted" },
        { CONTAINERS(ENDED(128, "StartError", "MOUNT_ATTR_IDMAP"), RUNNING), POD_ENDED,
          POD_NO_USERS },
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *pod = parse(cases[i].pod);
        struct pod_status status = pod_judge(pod, &arena);

        CU_ASSERT_EQUAL(status.stage, cases[i].stage);
        CU_ASSERT(text_after(status.message, cases[i].start) != NULL);
    }
}

TEST(an_image_cannot_turn_user_namespaces_off)
{
    cleanup_arena struct arena arena = { 0 };
    json_auto_t *pod = parse(CONTAINERS(RUNNING, WAITING("ErrImagePull", "idmap:1 not found")));
    json_auto_t *events = parse("[{'reason':'Failed','message':'idmap:1 not found'}]");
    struct pod_status status = pod_judge(pod, &arena);

    CU_ASSERT(text_after(status.message, POD_NO_USERS) == NULL);
    pod_add_event(&status, events, &arena);
    CU_ASSERT(text_after(status.message, POD_NO_USERS) == NULL);
}
