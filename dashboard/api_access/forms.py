from django import forms

from core import urls


class SiteForm(forms.Form):
    site = forms.CharField(
        label="Your site",
        max_length=urls.MAX_LENGTH,
        widget=forms.TextInput({"placeholder": "example.com", "inputmode": "url"}),
    )

    def clean_site(self) -> str:
        try:
            return urls.origin_of(urls.normalize(urls.with_scheme(self.cleaned_data["site"])))
        except urls.InvalidUrl as error:
            raise forms.ValidationError(str(error)) from None
