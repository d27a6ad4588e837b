# schemathesis checks the server against its own OpenAPI document, and aiohttp is the load benchmark's client.
pip_install 'schemathesis~=4.32' 'aiohttp~=3.13' 'openapi-spec-validator>=0.7'
