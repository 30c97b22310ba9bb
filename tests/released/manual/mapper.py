from shoal.schemas.loading import load_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage

mapper = Mapper(load_pipeline("shop.yaml"), "supplier")
mapped = mapper.map([PlainMessage(b"007,Green tea,Acme,4.5")], partition=0, now_ms=0)
print(mapped.rows["products"].rows, mapped.refusals)
