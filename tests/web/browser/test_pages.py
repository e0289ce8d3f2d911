import re

import pytest
from playwright.sync_api import expect

from sparseface import Album
from sparseface.recognition.gallery import Gallery

MARKUP = '<img src=x onerror="document.title=1"> & a/b?#'


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).last


def upload(name, content):
    return {"name": name, "mimeType": "image/png", "buffer": content}


def answer(page, text):
    page.locator("dialog input[type=text]").fill(text)
    page.keyboard.press("Enter")


def test_name_a_face_of_a_group_photo_and_correct_it(party, page, visit):
    visit("identify")
    page.locator("input[type=file]").set_input_files(party)
    boxes = page.locator(".box")
    expect(boxes).to_have_text(["1. Unknown", "2. Unknown"])
    photo, *places = (each.bounding_box() for each in (page.locator(".photo"), *boxes.all()))
    centres = sorted((place["x"] + place["width"] / 2 - photo["x"]) / photo["width"] for place in places)
    assert centres == pytest.approx([0.25, 0.75], abs=0.04)
    boxes.last.click()
    button(page, "Name this face").click()
    answer(page, "Ada")
    expect(boxes).to_have_text(["1. Unknown", "2. Ada"])
    expect(page.get_by_alt_text("The face rebuilt from enrolled photos")).to_be_visible()
    button(page, "Correct the name").click()
    answer(page, "Bob")
    button(page, "Move").click()
    expect(boxes).to_have_text(["1. Unknown", "2. Bob"])


def test_dropped_files_get_an_answer_or_an_error_in_words(enrolled, page, visit, head, png):
    visit("identify")
    files = [["scarf.png", list(png(head(0, 11)))], ["notes.jpg", [1, 2, 3]]]
    script = """files => {
        const data = new DataTransfer();
        for (const [name, bytes] of files) data.items.add(new File([new Uint8Array(bytes)], name));
        data.items.add(new File([new Uint8Array(65e6)], "huge.jpg"));
        return data;
    }"""
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(script, files)})
    expect(page.locator(".verdict")).to_have_text("Ada")
    expect(page.get_by_text(re.compile(r"Mask: [2-5]\d% covered"))).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text(["cannot be read", "64 MB at most"])


def test_compare(enrolled, page, visit, head, png):
    visit("compare")
    page.locator("input[type=file]").first.set_input_files(upload("a.png", png(head(0, 1))))
    for person, verdict in (0, "The same person"), (1, "No match"):
        page.locator("input[type=file]").last.set_input_files(upload("b.png", png(head(person, 14))))
        expect(page.locator(".verdict")).to_have_text(verdict)


def test_add_rename_merge_and_remove_ask_before_a_loss(enrolled, page, visit, gallery, head, png):
    visit("people")
    page.locator("input[type=file]").set_input_files([upload(f"{k}.png", png(head(2, k))) for k in (1, 2)])
    answer(page, "Cy")
    expect(page.locator("dialog")).to_have_count(0)
    page.get_by_role("link", name="Cy 2 faces").click()
    button(page, "Rename").click()
    answer(page, MARKUP)
    expect(page.locator("h1")).to_have_text(MARKUP)
    button(page, "Merge").click()
    answer(page, "Bbo")
    expect(page.get_by_role("alert")).to_have_text("Nobody is called Bbo.")
    answer(page, "Bob")
    expect(page.get_by_text("cannot be parted again")).to_be_visible()
    assert len(Album(gallery).people()) == 3
    button(page, "Merge").click()
    expect(page.get_by_text("Enrolled: 5 faces")).to_be_visible()
    button(page, "Remove").click()
    page.keyboard.press("Enter")  # which cancels
    expect(page.locator("dialog")).to_have_count(0)
    assert len(Album(gallery).people()) == 2
    button(page, "Remove").click()
    button(page, "Remove").click()
    expect(page.locator(".person b")).to_have_text(["Ada"])


def test_pages_follow_other_programs_and_say_when_the_server_stops(enrolled, page, visit, gallery, server):
    visit("people")
    expect(page.locator(".person b")).to_have_text(["Ada", "Bob"])
    Gallery(gallery).rename("Ada", MARKUP)
    expect(page.locator(".person b")).to_have_text([MARKUP, "Bob"])
    page.get_by_label("Search by name").fill("bo")
    expect(page.locator(".person b")).to_have_text(["Bob"])
    server.stop()
    expect(page.locator("#banner")).to_contain_text("does not answer")


def test_scan_and_name_the_groups_from_the_keyboard(holiday, page, visit, gallery):
    def keys(*names):
        for name in names:
            page.keyboard.press(name)

    def on_show(size):
        expect(page.get_by_role("heading", name=f": {size} faces")).to_be_visible()

    visit("scan")
    page.get_by_label("Folder on this computer").fill(str(holiday))
    keys("Enter")
    page.get_by_role("link", name="Name the faces").press("Enter")
    on_show(4)
    keys("PageDown")
    on_show(3)
    keys("PageUp")
    on_show(4)
    keys("Tab", "Tab", "Tab", "ArrowRight", "Space", "Escape", *"Ada", "Enter")
    on_show(3)
    keys(*"Bob", "Enter")
    on_show(2)
    expect(page.get_by_text("Named 3 faces Bob.")).to_be_visible()
    assert [face.file[-7:] for face in Album(gallery).faces(name="Ada")] == ["0-0.jpg", "0-2.jpg", "0-3.jpg"]

    visit("person?name=Bob")
    page.locator(".photos .face").first.click()
    expect(page.locator("dialog .photo .box")).to_be_visible()
    button(page, "Not Bob").click()
    button(page, "Take the name off").click()
    expect(page.locator(".photos .face")).to_have_count(2)


def test_the_lab_redraws_and_gives_its_figure_and_code(page, visit):
    def after(action):
        before = rebuilt.get_attribute("src")
        action()
        expect(rebuilt).not_to_have_attribute("src", before)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)

    visit("lab")
    expect(page.locator(".method img")).to_have_count(6)
    rebuilt, canvas = page.get_by_alt_text("The reconstruction by Bagging"), page.locator("canvas").first
    after(lambda: button(page, "Case B").click())
    ends = {"source_position": {"x": 20, "y": 60}, "target_position": {"x": 110, "y": 60}}
    after(lambda: canvas.drag_to(canvas, **ends))
    after(lambda: canvas.press("Shift+ArrowDown"))
    for slider in "Turn", "Lambda", "Patch size", "Views":
        after(lambda slider=slider: page.get_by_role("slider", name=slider).press("ArrowRight"))
    button(page, "Code").click()
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()")
    assert code.count("Stroke(") == 2 and all(
        each in code for each in ("turn=5.5", "lam=0.07", "patch=4", "views=2000")
    )
    page.keyboard.press("Escape")
    button(page, "Figure").click()
    with page.expect_download() as download:
        button(page, "PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_every_page_fits_a_phone_and_has_a_dark_look(enrolled, page, visit, gallery):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    Gallery(gallery).rename("Ada", long := "W" * 80)
    page.set_viewport_size({"width": 340, "height": 700})
    landmarks = {
        "identify": ".dropzone", "compare": ".pair", "people": ".person", f"person?name={long}": ".face",
        "groups": ".empty", "unknown": ".card .empty", "scan": "form", "lab": ".atoms",
    }  # fmt: skip
    for name, landmark in landmarks.items():
        visit(name)
        expect(page.locator(landmark).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    button(page, "Switch between light and dark").click()
    assert background() == light
