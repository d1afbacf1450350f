import Portcullis.Examples
