"""The customer's calls, which every release answers."""

import requests


class Customer:
    def __init__(self, service, key):
        self.service, self.key = service, key

    def call(self, method, path, **request):
        path = path if path.startswith("/") else f"/api/v2/{path}"
        headers = {"Authorization": f"Bearer {self.key}", **request.pop("headers", {})}
        response = requests.request(method, self.service.url + path, headers=headers, **request)
        assert response.ok, response.text
        return response.json().get("data", response.json())

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, **body):
        return self.call("POST", path, json=body)

    def rows(self):
        return self.get("submissions?per_page=100&include=details")["submissions"]

    def with_status(self, status):
        return {row["url"] for row in self.rows() if row["status"] == status}
