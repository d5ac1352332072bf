from lxml import html


def fill_in(client, path, **changes):
    """Post the page's main form back, as a browser would."""
    return client.post(path, form_of(client.get(path)) | changes, follow=True)


def form_of(response):
    (form,) = html.fromstring(response.content).xpath("//*[@id='content-main']/form")
    return dict(form.form_values())


def act(client, model, action, rows, **fields):
    form = {"action": action, "_selected_action": [row.pk for row in rows], **fields}
    return client.post(f"/admin/{model}/", form, follow=True)


def listed(client, model, **query):
    response = client.get(f"/admin/{model}/", query)
    assert response.status_code == 200
    return list(response.context_data["cl"].result_list)
