"""The API against its own documentation."""

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.browser import browser, watched  # noqa: F401
from tests.serving import BORROWERS, Deployment, authorized

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_the_documented_examples_work_in_order(client):
    paths = client.get("/openapi.json").json()["paths"]

    def examples(path):
        return [
            one["value"]
            for one in paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values()
        ]

    what_if, *scores = examples("/score")
    for path, body in [("/score", what_if), ("/events", *examples("/events")), *(("/score", body) for body in scores)]:
        assert client.post(path, json=body).status_code == 200
    for path, operations in paths.items():
        for parameter in operations.get("get", {}).get("parameters", ()):
            if parameter["in"] == "path":
                example = parameter["examples"]["example"]["value"]
                assert client.get(path.replace(f"{{{parameter['name']}}}", example)).status_code == 200


@pytest.mark.parametrize(("method", "path", "status"), [("GET", "/nowhere", 404), ("GET", "/score", 405)])
def test_a_wrong_path_or_method_is_a_problem_document_too(client, method, path, status):
    response = client.request(method, path)
    assert (response.json()["status"], response.headers["content-type"]) == (status, "application/problem+json")


def test_no_generated_request_gets_a_500_or_an_answer_outside_the_schema(deployment):
    with deployment.served() as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        for operation in (found.ok() for found in schema.get_all_operations()):
            cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

            @settings(max_examples=40 if operation.method == "post" else 12)
            @given(cases, st.booleans())
            def exercise(case, known):
                if known:  # or nearly every answer would be a 404
                    for part in (case.body, case.path_parameters, case.query):
                        for name in {"borrower", "borrower_id"} & set(part if isinstance(part, dict) else ()):
                            part[name] = BORROWERS[0]
                response = case.call(base_url=str(client.base_url), headers=authorized(deployment.key))
                case.validate_response(response, checks=CHECKS)

            exercise()


def test_the_docs_page_sends_an_example_and_loads_nothing_from_another_host(sqlite_settings, browser):  # noqa: F811
    with (
        Deployment(sqlite_settings) as deployment,
        deployment.served() as client,
        watched(browser, str(client.base_url)) as page,
    ):
        page.goto("/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".modal-ux input").fill(deployment.key)
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()
        page.locator('.opblock-summary-path[data-path="/score"]').click()
        with page.expect_response("**/score") as sent:
            page.get_by_role("button", name="Execute").click()
        assert sent.value.json()["borrower_id"] == "example-1"
