"""NacreSandbox's file operations, where LangChain's standard suite does not go."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf.descriptor import FieldDescriptor
from openshell._proto.openshell_pb2 import SandboxSpec

from harness import schema
from harness.programs import ROOT
from langchain_nacre import NacreSandbox, _messages, _request, _search

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("configured")]


@pytest.fixture
def backend():
    with NacreSandbox() as backend:
        yield backend


def paths(found):
    return [each["path"] for each in found]


def content(backend, path):
    return backend.download_files([path])[0].content


def assert_part_of(ours, real):
    assert ours.name == real.name
    for field in ours.fields:
        original = real.fields_by_name[field.name]
        wire_type = FieldDescriptor.TYPE_INT32 if original.enum_type else original.type

        assert (field.number, field.type) == (original.number, wire_type), field.full_name
        assert field.is_repeated == original.is_repeated, field.full_name
        if field.message_type:
            assert_part_of(field.message_type, original.message_type)


def test_the_packages_messages_and_annotations_are_those_of_the_gateway():
    for name, request in _messages.REQUESTS.items():
        method = schema.methods()[name]
        assert_part_of(_messages.CLASSES[request].DESCRIPTOR, method.input_type)
        assert_part_of(_messages.CLASSES["FileBatch"].DESCRIPTOR, method.output_type)

    entry = method.output_type.fields_by_name["entries"].message_type
    for kind in entry.enum_types_by_name["Kind"].values:
        assert getattr(_messages, kind.name) == kind.number

    header = (ROOT / "proto/annotations.h").read_text()
    for name in filter(str.isupper, vars(_request)):
        assert f'#define ANNOTATION_{name} "{getattr(_request, name)}"' in header


def test_no_file_operation_needs_a_program():
    spec = SandboxSpec()
    spec.policy.version = 1
    spec.policy.filesystem.read_write.append("/sandbox")

    with NacreSandbox(spec=spec) as backend:
        assert backend.execute("true").exit_code == 126

        assert backend.write("/sandbox/a/b.txt", "one\n").error is None
        assert backend.edit("a/b.txt", "one", "two").occurrences == 1
        assert backend.read("a/b.txt").file_data["content"] == "two"
        assert paths(backend.ls("a").entries) == ["/sandbox/a/b.txt"]
        assert paths(backend.glob("*.txt").matches) == ["/sandbox/a/b.txt"]
        assert paths(backend.grep("two").matches) == ["/sandbox/a/b.txt"]
        assert backend.delete("a").error is None
        assert "file_not_found" in backend.delete("a").error


def test_each_path_of_a_transfer_has_its_own_outcome(backend):
    outcomes = {
        "/sandbox/first": None,
        "/usr/x": "permission_denied",
        "/tmp": "is_directory",
        "/sandbox/first/below": "invalid_path",
        "/sandbox/\0": "invalid_path",
        "/sandbox/\udcff": "invalid_path",
        "/" + "long/" * 1000: "invalid_path",
        "": "invalid_path",
        "/sandbox//last $(x)\n": None,
    }

    uploads = backend.upload_files([(path, b"data") for path in outcomes])
    downloads = backend.download_files([*outcomes, "/sandbox/first"])

    assert {each.path: each.error for each in uploads} == outcomes
    assert {each.path: each.error for each in downloads} == outcomes | {"/usr/x": "file_not_found"}
    assert [each.content for each in downloads] == [b"data", *[None] * 7, b"data", b"data"]
    assert backend.upload_files([]) == backend.download_files([]) == []


def test_more_files_than_a_call_or_a_message_holds_go_up_and_come_back(backend):
    generator = random.Random(1)
    sizes = [0, 512 << 10, (512 << 10) + 1, *(generator.randrange(20_000) for _ in range(600))]
    files = [(f"/sandbox/{i}/file", generator.randbytes(size)) for i, size in enumerate(sizes)]

    assert not any(each.error for each in backend.upload_files(files))

    downloads = backend.download_files([path for path, _ in files])
    assert [(each.path, each.content) for each in downloads] == files
    assert paths(backend.glob("file").matches) == sorted(path for path, _ in files)


def test_pages_of_any_size_make_up_the_file(backend):
    generator = random.Random(2)
    lines = ["".join(generator.choices("aå😀 \f\u2028", k=9)) * (i % 300) for i in range(1000)]
    backend.write("text", "\ufeff" + "\r\n".join(lines) + "\r\n")

    seen, offset = [], 0
    while offset is not None:
        page = backend.read("text", offset, generator.choice([1, 50, 2000]))
        seen += page.file_data["content"].split("\n")
        assert (page.start_line, page.end_line) == (offset + 1, len(seen))
        offset = page.next_offset

    assert seen == lines
    assert page.total_lines == len(lines)


def test_a_line_that_is_longer_than_a_page_is_cut_and_can_be_passed(backend):
    backend.write("text", "x" * 2_000_000 + "\nend")

    first = backend.read("text")

    assert len(first.file_data["content"]) < 520_000
    assert "truncated" in first.file_data["content"]
    assert backend.read("text", first.next_offset).file_data["content"] == "end"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb", "c\nd", b"\xef\xbb\xbfc\r\nd\r\n"),
        (b"a\r\nb\r\n", "a", "c\nd", b"c\r\nd\r\nb\r\n"),
        (b"a\r\nb\nc\n", "a\nb", "d\ne", b"d\r\ne\nc\n"),
        (b"caf\xe9 a\n", " a", " b", b"caf\xe9 b\n"),
    ],
)
def test_an_edit_keeps_the_files_line_ends_and_other_bytes(backend, before, old, new, after):
    backend.upload_files([("/sandbox/file", before)])

    assert backend.edit("file", old, new).error is None
    assert content(backend, "/sandbox/file") == after


def test_edits_at_once_all_take_effect_and_keep_the_mode_and_the_link(backend):
    backend.execute("seq -f '<%g>' 16 > file; chmod 750 file; ln -s file link")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: backend.edit("link", f"<{number}>\n", "x"), range(1, 17)))

    assert backend.execute("stat -c %a file; cat file").output == "750\n" + "x" * 16


def test_a_huge_file_is_read_in_part_and_not_edited(backend):
    backend.execute("seq 200000 > huge; truncate -s 100G huge")

    assert backend.read("huge", 1, 2).file_data["content"] == "2\n3"
    assert "over 64 MiB" in backend.edit("huge", "1", "2").error


def test_a_search_passes_over_loops_binaries_and_what_it_cannot_read(backend):
    backend.execute(
        r"""mkdir -p a/b .git shut; echo pearl | tee a/b/x.py .git/x.py shut/x.py
        chmod 0 shut; ln -s .. a/up; ln -s b/x.py a/link.py; printf 'pearl\0' > a/binary"""
    )

    found = backend.glob("**/*.py")
    listed = {each["path"]: each["is_dir"] for each in backend.ls("a").entries}

    assert paths(found.matches) == ["/sandbox/a/b/x.py", "/sandbox/a/link.py"]
    assert found.truncation_reason == "unreadable"
    assert listed["/sandbox/a/up"] is True
    assert paths(backend.grep("pearl").matches) == ["/sandbox/a/b/x.py"]
    assert paths(backend.grep("pearl", "a/link.py", "*.py").matches) == ["/sandbox/a/link.py"]
    assert "permission_denied" in backend.ls("shut").error
    assert "file_not_found" in backend.grep("pearl", "missing").error
    assert "traversal" in backend.glob("../*").error


def test_a_search_says_when_it_was_cut_short(backend, monkeypatch):
    backend.write("file", "a\na\n")

    assert not backend.grep("a", max_count=2).truncated
    assert backend.grep("a", max_count=1).truncated

    monkeypatch.setattr(_search, "GLOB_SECONDS", -1)
    assert backend.glob("*").truncation_reason == "budget"


def test_deep_agents_can_put_a_long_result_aside(backend):
    assert backend.write("/large_tool_results/1", "long").error is None
    assert paths(backend.grep("long", "/large_tool_results/").matches) == ["/large_tool_results/1"]
