"""Loading a sheet of people, such as an HR export, against a folder of their photos."""
