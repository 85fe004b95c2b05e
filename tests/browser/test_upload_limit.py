from playwright.sync_api import expect


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(app, page, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(2001 * 2**20)
    app.open("Sample")
    page.locator(".st-key-upload-persons input[type=file]").set_input_files(sparse.name)
    expect(page.get_by_text("or smaller")).to_be_attached()
    assert not [url for url in app.requests if "upload_file" in url]
